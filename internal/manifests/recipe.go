package manifests

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/flotilla-cd/flotilla/internal/readset"
	"github.com/flotilla-cd/flotilla/internal/source"
)

// Recipe is all that a render depended on, in a form that can be stored. It holds nothing of the output.
type Recipe struct {
	// Digest stands for the job, and for the answers to the questions that the next two fields name.
	Digest       string   `json:"digest"`
	Keys         bool     `json:"keys,omitempty"`
	Repositories []string `json:"repositories,omitempty"`
	// Capabilities is the digest of what the cluster served, if a chart asked.
	Capabilities string `json:"capabilities,omitempty"`

	Reads readset.Outline `json:"reads"`
}

// Recipe is false for a render that failed, or that used a plugin or Helm's lookup, whose answers a new process cannot vouch for.
// It is also false if it would show a password.
func (r *Result) Recipe(request *Request) (Recipe, bool) {
	asked := &r.consulted
	if r.Err != nil || r.Reads == nil || len(asked.plugins) > 0 || len(asked.lookups) > 0 {
		return Recipe{}, false
	}
	recipe := Recipe{Digest: asked.digest(r.jobDigest), Keys: asked.keys != nil}
	if asked.capabilities != nil {
		recipe.Capabilities = digestOf(*asked.capabilities)
	}
	for _, pulled := range asked.repositories {
		recipe.Repositories = append(recipe.Repositories, pulled.named)
	}
	var isOutlined bool
	recipe.Reads, isOutlined = r.Reads.Outline(request.Refs())
	pullsInSecret := slices.ContainsFunc(recipe.Reads.Sources, func(read readset.SourceOutline) bool {
		return read.Ref != nil && mayHoldSecret(*read.Ref)
	})
	return recipe, isOutlined && !pullsInSecret
}

// mayHoldSecret is true of an address that a Recipe must not show. It may come from a Secret, or from a repository that the app's readers cannot read.
func mayHoldSecret(ref source.Ref) bool {
	// A single file's token may be anywhere in its path. The only login that is known to be no secret is that of SSH.
	address := strings.TrimPrefix(strings.TrimPrefix(ref.URL, "ssh://"), "git@")
	return ref.File || strings.ContainsAny(address, "@?#")
}

func (c *consulted) digest(job [sha256.Size]byte) string {
	var keys []byte
	if c.keys != nil {
		keys = c.keys[:]
	}
	return digestOf(string(job[:]), string(keys), c.repositories)
}

func digestOf(values ...any) string {
	const length = 16
	sum := sha256.Sum256(fmt.Appendf(nil, "%#v", values))
	return base64.RawURLEncoding.EncodeToString(sum[:length])
}

// Recalled says that a render would give what it gave before. It is no Result, so that nobody can take it for one without objects.
type Recalled struct {
	Reads     *readset.Set
	Revisions []string
	// HasOtherCapabilities is true if the cluster now serves other kinds, which few charts mind.
	HasOtherCapabilities bool
}

// Recall checks a Recipe without rendering, and fails unless it holds. It opens the repositories that the Recipe names, so
// that must be one which this installation made. With source.ErrPending, Reads is nil or what a fetch will touch.
func (r *Renderer) Recall(ctx context.Context, request Request, recipe Recipe) (Recalled, error) {
	plugins := r.plugins()
	if plugins.Starting {
		return Recalled{}, source.ErrPending
	}
	job := r.newJob(&request, plugins)
	encoded, err := json.Marshal(job)
	if err != nil {
		return Recalled{}, err
	}
	if recipe.askAgain(&request).digest(sha256.Sum256(encoded)) != recipe.Digest {
		return Recalled{}, errors.New("its sources, the settings or the keys have changed")
	}

	sources := &pinned{provider: r.sources, answers: map[source.Ref]pinnedAnswer{}}
	recalled := Recalled{Revisions: sources.revisions(ctx, job.Refs)}
	if refusal := verify(ctx, &request, sources); refusal != nil {
		// Only a render shows the refusal, or waits for the history that the check needs.
		return Recalled{}, errors.New(refusal.Err.Error())
	}
	if recipe.Capabilities != "" {
		capabilities, err := request.Cluster.Capabilities(ctx)
		if err != nil {
			return Recalled{}, err
		}
		recalled.HasOtherCapabilities = digestOf(capabilities) != recipe.Capabilities
	}
	recalled.Reads, err = recipe.Reads.Reread(ctx, sources, job.Refs)
	return recalled, err
}

func (r *Recipe) askAgain(request *Request) *consulted {
	asked := &consulted{}
	if r.Keys {
		asked.keys = digestOfKeys(request.decryptionKeys())
	}
	for _, named := range r.Repositories {
		asked.repositories = append(asked.repositories, request.repository(named))
	}
	return asked
}
