package manifests

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/flotilla-cd/flotilla/internal/diff"
	"github.com/flotilla-cd/flotilla/internal/manifests/tool"
	"github.com/flotilla-cd/flotilla/internal/readset"
	"github.com/flotilla-cd/flotilla/internal/source"
)

const maxLookups = 1000

// host answers one render's questions, under its project's rules.
type host struct {
	ctx       context.Context
	request   *Request
	recorder  *readset.Recorder
	trees     []*source.Snapshot
	consulted consulted
	redactor  *diff.Redactor
	// Both outrank whatever the tool made of them.
	pending    bool
	clusterErr error
}

func newHost(ctx context.Context, request *Request, recorder *readset.Recorder) *host {
	return &host{ctx: ctx, request: request, recorder: recorder, redactor: diff.NewRedactor()}
}

// consulted is what a render learned from places other than files.
type consulted struct {
	capabilities *Capabilities
	lookups      []lookup
	repositories []repository
}

type lookup struct {
	query   Query
	version string
}

// repository is one that a source pulled in: how it was named, and what that came to.
type repository struct {
	named, url string
	permitted  bool
}

func (c *consulted) holds(ctx context.Context, request *Request) bool {
	if c.capabilities != nil {
		now, err := request.Cluster.Capabilities(ctx)
		if err != nil || now.KubeVersion != c.capabilities.KubeVersion || !slices.Equal(now.APIVersions, c.capabilities.APIVersions) {
			return false
		}
	}
	for _, l := range c.lookups {
		if version, err := request.Cluster.LookupVersion(ctx, l.query); err != nil || version != l.version {
			return false
		}
	}
	return !slices.ContainsFunc(c.repositories, func(r repository) bool { return request.repository(r.named) != r })
}

func (r *Request) repository(named string) repository {
	url := named
	if alias, isAlias := strings.CutPrefix(named, "@"); isAlias {
		url, _ = r.Settings.RepositoryURL(alias, r.Project)
	}
	return repository{named: named, url: url, permitted: r.PermitRepository(url) == nil}
}

func (h *host) answer(question tool.Question) (answer tool.Answer) {
	var err error
	switch question.Topic {
	case tool.AskOpen:
		answer.Tree, err = h.open(*question.Ref)
	case tool.AskCapabilities:
		var capabilities Capabilities
		if capabilities, err = h.request.Cluster.Capabilities(h.ctx); err != nil {
			h.clusterErr = err
		}
		answer.Capabilities, h.consulted.capabilities = &capabilities, &capabilities
	case tool.AskLookup:
		answer.Data, err = h.lookup(*question.Query)
	default:
		answer, err = readTree(h.trees[question.Tree], question)
	}
	if err != nil {
		return tool.Answer{Error: err.Error(), Absent: question.Topic < tool.AskOpen && errors.Is(err, fs.ErrNotExist)}
	}
	return answer
}

func readTree(tree *source.Snapshot, question tool.Question) (answer tool.Answer, err error) {
	switch question.Topic {
	case tool.AskStat:
		var info fs.FileInfo
		answer.Text, info, err = tree.Resolve(question.Path)
		answer.IsDir = err == nil && info.IsDir()
	case tool.AskRead:
		answer.Data, err = tree.ReadFile(question.Path)
	case tool.AskList:
		var entries []fs.DirEntry
		entries, err = tree.ReadDir(question.Path)
		for _, entry := range entries {
			answer.Entries = append(answer.Entries, tool.Entry{Name: entry.Name(), Type: entry.Type()})
		}
	default:
		answer.Text = tree.Revision()
	}
	return answer, err
}

// open lends no credentials to a repository that the project does not permit. A public one still works.
func (h *host) open(ref source.Ref) (int, error) {
	if !slices.Contains(h.request.Refs(), ref) {
		pulled := h.request.repository(ref.URL)
		if h.consulted.repositories = append(h.consulted.repositories, pulled); pulled.url == "" {
			return 0, fmt.Errorf("no repository Secret has the name %q: add one, or give the URL", strings.TrimPrefix(ref.URL, "@"))
		}
		ref.URL, ref.Project, ref.Anonymous = pulled.url, h.request.Project, !pulled.permitted
	}
	snapshot, err := h.recorder.Snapshot(h.ctx, ref)
	h.pending = h.pending || errors.Is(err, source.ErrPending)
	if err != nil && ref.Anonymous {
		return 0, fmt.Errorf("%w (no credentials were offered, because %w)", err, h.request.PermitRepository(ref.URL))
	}
	h.trees = append(h.trees, snapshot)
	return len(h.trees) - 1, err
}

func (h *host) lookup(query Query) ([]byte, error) {
	if len(h.consulted.lookups) >= maxLookups {
		return nil, fmt.Errorf("the chart exceeds the limit of %d lookups", maxLookups)
	}
	data, version, err := h.request.Cluster.Lookup(h.ctx, query)
	if err != nil {
		h.clusterErr = fmt.Errorf("the chart's lookup of %s %s/%s: %w", query.Kind, query.Namespace, query.Name, err)
		return nil, err
	}
	h.consulted.lookups = append(h.consulted.lookups, lookup{query, version})
	// A chart's error may quote what it found.
	var found map[string]any
	if query.Kind == "Secret" && json.Unmarshal(data, &found) == nil {
		items, _ := found["items"].([]any)
		for _, item := range append(items, found) {
			secret, _ := item.(map[string]any)
			h.redactor.AddObject(secret)
		}
	}
	return data, nil
}
