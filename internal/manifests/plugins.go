package manifests

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/diff"
	"github.com/flotilla-cd/flotilla/internal/manifests/tool"
	"github.com/flotilla-cd/flotilla/internal/plugin"
	"github.com/flotilla-cd/flotilla/internal/source"
)

// A worker never waits for a plugin. When a job needs a plugin's output, the host notes the call and
// fails the job. The call is then made with no worker held (see attempts.go), and the job runs again.

// PluginOptions say which config management plugins there are, and how they are run.
type PluginOptions struct {
	// Provider is nil if there are none.
	Provider plugin.Provider
	// Time bounds one discovery, and init and generate together.
	Time time.Duration
	// SendListedPaths sends an app that has manifest-generate-paths only those, and not its whole repository.
	SendListedPaths bool
}

// PluginRequest is what an Application says about plugins, outside its sources.
type PluginRequest struct {
	// Formerly counts the sources that a plugin rendered last time.
	Formerly int
	// SkipDiscovery keeps plugins from the sources that have no plugin block.
	SkipDiscovery bool
	AllowEmpty    bool
	// Paths is the annotation manifest-generate-paths.
	Paths string
}

var noPlugins = &plugin.Set{}

// HasPlugins reports whether a plugin may render a source.
func (r *Renderer) HasPlugins() bool { return len(r.plugins().Plugins) > 0 }

func (r *Renderer) plugins() *plugin.Set {
	if r.limits.Plugins.Provider == nil {
		return noPlugins
	}
	return r.limits.Plugins.Provider.Current()
}

func pluginsForJob(set *plugin.Set, request PluginRequest) tool.Plugins {
	if len(set.Plugins) == 0 && set.Incomplete == "" {
		return tool.Plugins{}
	}
	known := tool.Plugins{Incomplete: set.Incomplete, AllowEmpty: request.AllowEmpty}
	for _, each := range set.Plugins {
		known.Known = append(known.Known, each.Description)
	}
	for listed := range strings.SplitSeq(request.Paths, ";") {
		if listed = strings.TrimSpace(listed); listed != "" {
			known.Paths = append(known.Paths, listed)
		}
	}
	return known
}

// pluginCall is a call that is ready to be made.
type pluginCall struct {
	plugin.Call
	// key is the same for the same question in a later run of the job.
	key    string
	plugin plugin.Plugin
	files  plugin.Files
	// secrets are the credentials that it is lent.
	secrets []string
}

// pluginOutcome is how a call ended.
type pluginOutcome struct {
	output []byte
	err    error
}

func (c *pluginCall) run(ctx context.Context) pluginOutcome {
	output, err := c.plugin.Run(ctx, c.Call, c.files)
	if err != nil {
		redactor := diff.NewRedactor()
		redactor.AddValues(c.secrets...)
		err = fmt.Errorf("plugin %s: %s", c.plugin.Name, redactor.Text(err.Error()))
	}
	return pluginOutcome{output: output, err: err}
}

// askPlugin gives the outcome of a call that has been made, and otherwise notes the call as needed.
func (h *host) askPlugin(tree *source.Snapshot, asked *tool.PluginCall) ([]byte, error) {
	listed := listedPaths(h.job, asked)
	if err := dependOnPluginInputs(tree, asked, listed); err != nil {
		return nil, fmt.Errorf("the files for plugin %s: %w", asked.Plugin, err)
	}
	chosen := h.attempt.plugins.Named(asked.Plugin)
	if asked.Step == plugin.Generate {
		h.consulted.plugins = append(h.consulted.plugins, chosen)
	}

	key, _ := json.Marshal(asked) // It holds only strings and numbers.
	if outcome, made := h.attempt.outcomes[string(key)]; made {
		if outcome.err != nil {
			h.pluginFailed = true
			h.consulted.plugins = append(h.consulted.plugins, chosen)
		}
		return outcome.output, outcome.err
	}

	// The plugin sees the revision and the files, but only the facts above wake the app.
	unobserved := tree.Observed(nil)
	sent := []string{"."}
	if h.options.SendListedPaths && listed != nil {
		sent = listed
	}
	call := &pluginCall{
		Call: plugin.Call{
			Step:    asked.Step,
			Dir:     asked.Dir,
			Env:     append(tool.RevisionVariables(unobserved.Revision()), asked.Env...),
			Timeout: h.options.Time,
		},
		key:    string(key),
		plugin: chosen,
		files:  func(out io.Writer) error { return unobserved.WriteTar(out, sent) },
	}
	if chosen.WantsGitCredentials && asked.Step == plugin.Generate {
		var err error
		call.Git, call.secrets, err = plugin.CredentialsFor(h.request.Settings, h.job.Refs[asked.Source].URL, h.request.Project)
		if err != nil {
			h.pluginFailed = true
			return nil, fmt.Errorf("plugin %s: %w", chosen.Name, err)
		}
	}
	h.needed = call
	return nil, source.ErrPending
}

// listedPaths are the source's folder and the paths of manifest-generate-paths, from the root. They are nil without that annotation.
func listedPaths(job *tool.Job, call *tool.PluginCall) []string {
	if len(job.Plugins.Paths) == 0 {
		return nil
	}
	paths := []string{call.Dir}
	for _, listed := range job.Plugins.Paths {
		// A pattern stands for the folder in which it starts to match.
		if strings.ContainsAny(listed, "*?[") {
			listed, _ = doublestar.SplitPattern(listed)
		}
		base := call.Dir
		if path.IsAbs(listed) {
			base = "."
		}
		// The annotation is for all of an app's sources, so a path may lead out of this one's repository.
		if fromRoot := path.Join(base, listed); filepath.IsLocal(fromRoot) {
			paths = append(paths, fromRoot)
		}
	}
	return paths
}

// dependOnPluginInputs says which commits wake an app, since nobody can see which files a plugin reads.
//
// Discovery runs for apps that no plugin claims, so it depends only on the source's folder, or else every
// commit would wake the fleet. It runs again whenever such an app renders, as after a change to its base.
func dependOnPluginInputs(tree *source.Snapshot, call *tool.PluginCall, listed []string) error {
	paths := listed
	switch {
	case listed != nil:
	case call.Step == plugin.Discover:
		paths = []string{call.Dir}
	default:
		paths = []string{"."}
		tree.Revision()
	}
	var problems []error
	for _, name := range paths {
		problems = append(problems, tree.DependOn(name))
	}
	return errors.Join(problems...)
}

// claims counts how the sources of a render came by their tools.
type claims struct {
	// byPlugins were rendered by one. guessed have no tool's block, and no plugin claimed them.
	byPlugins, guessed int
}

func claimsOf(output *tool.Output) claims {
	counted := claims{guessed: output.Guessed}
	for _, sourceType := range output.Types {
		if sourceType == v1alpha1.SourceTypePlugin {
			counted.byPlugins++
		}
	}
	return counted
}

// lackPlugin reports whether a source that a plugin used to render may be among those whose tool was guessed.
// It goes by numbers, because an edit may have put the sources in another order.
func (c claims) lackPlugin(request PluginRequest) bool {
	return c.guessed > 0 && c.byPlugins < request.Formerly
}

// errLacksPlugin blocks an app whose files may hold placeholders. Its status keeps the source's type, and so the block lasts.
var errLacksPlugin = fmt.Errorf("a config management plugin rendered this app last, and none claims it now, "+
	"so its files may hold placeholders: %s. To render the files as they are, annotate the app with %s: \"true\"",
	tool.HowToAddPlugins, v1alpha1.AnnotationSkipPlugins)
