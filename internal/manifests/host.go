package manifests

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/flotilla-cd/flotilla/internal/decrypt"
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
	job       *tool.Job
	attempt   *attempt
	options   PluginOptions
	recorder  *readset.Recorder
	trees     []*source.Snapshot
	consulted consulted
	redactor  *diff.Redactor
	// keyring is nil until a file needs a key.
	keyring *decrypt.Keyring

	// A fetch that is under way, or a cluster's failure, is reported in place of the error that the tool made of it.
	pending    bool
	clusterErr error
	// needed is the call to a plugin without which the job cannot go on.
	needed       *pluginCall
	pluginFailed bool
}

func newHost(ctx context.Context, request *Request, job *tool.Job, current *attempt, options PluginOptions) *host {
	return &host{
		ctx:      ctx,
		request:  request,
		job:      job,
		attempt:  current,
		options:  options,
		recorder: readset.NewRecorder(current.sources),
		redactor: diff.NewRedactor(),
	}
}

func (h *host) answer(question tool.Question) tool.Answer {
	var answer tool.Answer
	var err error
	switch question.Topic {
	case tool.AskOpen:
		answer.Tree, err = h.open(*question.Ref)
		if err == nil {
			return tool.AnswerFiles(question, answer.Tree, h.answer)
		}
	case tool.AskFiles:
		return tool.AnswerFiles(question, question.Tree, h.answer)
	case tool.AskCapabilities:
		answer.Capabilities, err = h.capabilities()
	case tool.AskLookup:
		answer.Data, err = h.lookup(*question.Query)
	case tool.AskPlugin:
		answer.Data, err = h.askPlugin(h.trees[question.Tree], question.Plugin)
	case tool.AskDataKey:
		answer.Data, err = h.dataKey(*question.Recipients)
		if errors.Is(err, fs.ErrNotExist) {
			return tool.Answer{Absent: true}
		}
	default:
		answer, err = readTree(h.trees[question.Tree], question)
		if errors.Is(err, fs.ErrNotExist) {
			return tool.Answer{Error: err.Error(), Absent: true}
		}
	}
	if err != nil {
		return tool.Answer{Error: err.Error()}
	}
	return answer
}

func (h *host) capabilities() (*Capabilities, error) {
	capabilities, err := h.request.Cluster.Capabilities(h.ctx)
	if err != nil {
		h.clusterErr = err
	}
	h.consulted.capabilities = &capabilities
	return &capabilities, err
}

func readTree(tree *source.Snapshot, question tool.Question) (tool.Answer, error) {
	switch question.Topic {
	case tool.AskStat:
		resolved, info, err := tree.Resolve(question.Path)
		if err != nil {
			return tool.Answer{}, err
		}
		return tool.Answer{Text: resolved, IsDir: info.IsDir()}, nil
	case tool.AskRead:
		data, err := tree.ReadFile(question.Path)
		return tool.Answer{Data: data}, err
	case tool.AskList:
		entries, err := tree.ReadDir(question.Path)
		listing := make([]tool.Entry, len(entries))
		for i, entry := range entries {
			listing[i] = tool.Entry{Name: entry.Name(), Type: entry.Type()}
		}
		return tool.Answer{Entries: listing}, err
	}
	return tool.Answer{Text: tree.Revision()}, nil
}

// open lends no credentials to a repository that the project does not permit. A public one still works.
func (h *host) open(ref source.Ref) (int, error) {
	if !slices.Contains(h.request.Refs(), ref) {
		pulled := h.request.repository(ref.URL)
		h.consulted.repositories = append(h.consulted.repositories, pulled)
		if pulled.url == "" {
			return 0, fmt.Errorf("no repository Secret has the name %q: add one, or give the URL", strings.TrimPrefix(ref.URL, "@"))
		}
		ref.URL = pulled.url
		if ref.Chart != "" {
			// The Secret behind @name may have the scheme, with which the URL would be a single artifact.
			ref.URL = strings.TrimPrefix(ref.URL, "oci://")
		}
		ref.Project = h.request.Project
		ref.Anonymous = !pulled.permitted
	}

	snapshot, err := h.recorder.Snapshot(h.ctx, ref)
	if errors.Is(err, source.ErrPending) {
		h.pending = true
	}
	if err != nil && ref.Anonymous {
		return 0, fmt.Errorf("%w (no credentials were offered, because %w)", err, h.request.PermitRepository(ref.URL))
	}
	if err != nil {
		return 0, err
	}
	h.trees = append(h.trees, snapshot)
	return len(h.trees) - 1, nil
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
	h.consulted.lookups = append(h.consulted.lookups, lookup{query: query, version: version})
	if query.Kind == "Secret" {
		h.learnSecrets(data)
	}
	return data, nil
}

// learnSecrets takes a Secret or a list of them, because a chart's error may quote what it looked up.
func (h *host) learnSecrets(data []byte) {
	var found map[string]any
	if err := json.Unmarshal(data, &found); err != nil {
		return
	}
	h.redactor.AddObject(found)
	items, _ := found["items"].([]any)
	for _, item := range items {
		secret, _ := item.(map[string]any)
		h.redactor.AddObject(secret)
	}
}

// openAll opens every source before a worker is taken, so that all are recorded and fetched together.
// It returns source.ErrPending if any is still being fetched, and otherwise the first error.
func (h *host) openAll(refs []source.Ref) error {
	var failure error
	for _, ref := range refs {
		_, err := h.recorder.Snapshot(h.ctx, ref)
		if failure == nil || errors.Is(err, source.ErrPending) {
			failure = err
		}
	}
	return failure
}
