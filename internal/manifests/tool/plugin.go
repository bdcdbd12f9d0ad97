package tool

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/document"
	"github.com/flotilla-cd/flotilla/internal/plugin"
)

// Plugins is what a Job knows of config management plugins. It is the zero value if there are none.
type Plugins struct {
	Known []plugin.Description `json:",omitempty"`
	// Incomplete says why there may be others.
	Incomplete string `json:",omitempty"`
	// AllowEmpty lets a plugin print nothing.
	AllowEmpty bool `json:",omitempty"`
	// Paths are those of the annotation manifest-generate-paths.
	Paths []string `json:",omitempty"`
}

// PluginCall asks the Host to run a plugin's command. The Host adds the variables that hold the revision.
type PluginCall struct {
	Plugin string
	Step   plugin.Step
	// Source is the index of the source, and Dir its folder.
	Source int
	Dir    string
	Env    []string
}

// HowToAddPlugins ends the errors about a plugin that is missing.
const HowToAddPlugins = "add the plugin's sidecar to the controller, or give this command its plugin.yaml with --plugin"

// choosePlugin finds the plugin for a source that has a plugin block.
func (f *folder) choosePlugin() (string, error) {
	name := f.spec.Plugin.Name
	if name == "" {
		found, err := f.discoverPlugin()
		if err == nil && found == "" {
			err = fmt.Errorf("no config management plugin claims %s: set plugin.name, or %s", f.dir, HowToAddPlugins)
		}
		return found, err
	}

	var others []string
	for _, known := range f.Plugins.Known {
		if known.Name != name {
			others = append(others, known.Name)
			continue
		}
		if !known.HasRule() {
			return name, nil
		}
		claims, err := f.isClaimedBy(known)
		if err == nil && !claims {
			err = fmt.Errorf("the discover rule of plugin %s does not match %s: correct source.path, or the rule", name, f.dir)
		}
		return name, err
	}
	if f.Plugins.Incomplete != "" {
		f.output.LacksPlugins = true
		return "", fmt.Errorf("plugin %s is not there, and %s", name, f.Plugins.Incomplete)
	}
	if len(others) > 0 {
		return "", fmt.Errorf("there is no config management plugin %q: name one of %s, with its version, or %s",
			name, strings.Join(others, ", "), HowToAddPlugins)
	}
	return "", fmt.Errorf("there is no config management plugin %q: %s", name, HowToAddPlugins)
}

// discoverPlugin returns no name only if it is certain that no plugin claims the source.
func (f *folder) discoverPlugin() (string, error) {
	if f.Plugins.Incomplete != "" {
		f.output.LacksPlugins = true
		return "", fmt.Errorf("a plugin may claim %s, but %s", f.dir, f.Plugins.Incomplete)
	}
	for _, known := range f.Plugins.Known {
		claims, err := f.isClaimedBy(known)
		if err != nil || claims {
			return known.Name, err
		}
	}
	return "", nil
}

var (
	globSyntax   = regexp.MustCompile(`[*?\[\]{}\\]`)
	severalStars = regexp.MustCompile(`\*+`)
	braces       = regexp.MustCompile(`[{}]`)
)

// isClaimedBy matches patterns here, so that they cost the sidecar nothing, and only the listings that they need are read.
func (f *folder) isClaimedBy(known plugin.Description) (bool, error) {
	pattern := known.Glob
	switch {
	case known.Problem != "":
		f.output.LacksPlugins = true
		return false, fmt.Errorf("plugin %s may claim %s, but %s", known.Name, f.dir, known.Problem)
	case known.DiscoversByCommand:
		output, err := f.callPlugin(known.Name, plugin.Discover)
		return len(output) > 0, err
	case known.FileName != "":
		// This dialect has neither ** nor alternatives.
		pattern = braces.ReplaceAllString(severalStars.ReplaceAllString(known.FileName, "*"), `\$0`)
	case known.Glob == "":
		return false, nil
	}

	pattern = path.Join(globSyntax.ReplaceAllString(f.dir, `\$0`), pattern)
	if !filepath.IsLocal(pattern) {
		return false, nil
	}
	matches, err := doublestar.Glob(globbed{f.files}, pattern, doublestar.WithFailOnIOErrors(), doublestar.WithNoFollow())
	if err != nil {
		return false, fmt.Errorf("the discover rule of plugin %s: %w", known.Name, err)
	}
	return len(matches) > 0, nil
}

// globbed is a tree in which a file is no error to a pattern that wants a folder of its name.
type globbed struct{ *tree }

func (g globbed) ReadDir(name string) ([]fs.DirEntry, error) {
	_, isDir, err := g.resolve(name)
	if err != nil || !isDir {
		return nil, err
	}
	return g.tree.ReadDir(name)
}

func (f *folder) generateWithPlugin() ([]Object, error) {
	output, err := f.callPlugin(f.plugin, plugin.Generate)
	if err != nil {
		return nil, err
	}
	origin := "the output of plugin " + f.plugin
	objects, err := parseStream(origin, output)
	if err != nil {
		return nil, err
	}
	// A pipeline whose first command fails prints nothing, and exits with 0.
	if len(objects) == 0 && !f.Plugins.AllowEmpty && holdsNoDocument(output) {
		return nil, fmt.Errorf("plugin %s printed no object: look for a command that fails inside a pipeline, "+
			"or set syncPolicy.automated.allowEmpty, or have it print an empty List", f.plugin)
	}
	return objects, nil
}

// holdsNoDocument tells blanks and comments from an empty List.
func holdsNoDocument(output []byte) bool {
	first, err := document.First("", output)
	return first == nil && err == nil
}

// parseStream reads YAML documents, or JSON objects that follow one another.
func parseStream(origin string, text []byte) ([]Object, error) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	var objects []Object
	for {
		var encoded json.RawMessage
		err := decoder.Decode(&encoded)
		if errors.Is(err, io.EOF) {
			return objects, nil
		}
		if err != nil || encoded[0] != '{' {
			return ParseObjects(origin, text)
		}
		found, err := unpack(origin, encoded)
		if err != nil {
			return nil, err
		}
		objects = append(objects, found...)
	}
}

func (f *folder) callPlugin(name string, step plugin.Step) ([]byte, error) {
	env, err := f.pluginEnvironment(step)
	if err != nil {
		return nil, err
	}
	call := &PluginCall{Plugin: name, Step: step, Source: f.index, Dir: f.dir, Env: env}
	answer := f.host(Question{Topic: AskPlugin, Tree: f.files.number, Plugin: call})
	return answer.Data, answer.err()
}

func (f *folder) pluginEnvironment(step plugin.Step) ([]string, error) {
	var env []string
	for _, name := range []string{"NAME", "NAMESPACE", "PROJECT_NAME", "SOURCE_REPO_URL", "SOURCE_PATH", "SOURCE_TARGET_REVISION"} {
		env = append(env, "ARGOCD_APP_"+name+"="+f.buildVariable("ARGOCD_APP_"+name))
	}
	// Most apps that are only looked at are no plugin's, and must not render again whenever their cluster gains a kind.
	if step == plugin.Discover && f.spec.Plugin == nil {
		return env, nil
	}

	cluster, err := f.clusterVariables()
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(cluster)) {
		env = append(env, name+"="+cluster[name])
	}
	if f.spec.Plugin == nil {
		return env, nil
	}
	for _, entry := range f.spec.Plugin.Env {
		env = append(env, "ARGOCD_ENV_"+entry.Name+"="+f.expandWith(entry.Value, cluster))
	}
	return append(env, parameterVariables(f.spec.Plugin.Parameters)...), nil
}

func (f *folder) clusterVariables() (map[string]string, error) {
	answer := f.host(Question{Topic: AskCapabilities})
	if err := answer.err(); err != nil {
		return nil, err
	}
	numeric, err := version.ParseGeneric(answer.Capabilities.KubeVersion)
	if err != nil {
		return nil, fmt.Errorf("the cluster's version must be like 1.34.0: %w", err)
	}
	return map[string]string{
		"KUBE_VERSION":      numeric.String(),
		"KUBE_API_VERSIONS": strings.Join(answer.Capabilities.APIVersions, ","),
	}, nil
}

var notInVariable = regexp.MustCompile(`[^A-Z0-9_]`)

func parameterVariables(parameters []v1alpha1.PluginParameter) []string {
	encoded, _ := json.Marshal(parameters) // They were decoded from JSON.
	env := []string{"ARGOCD_APP_PARAMETERS=" + string(encoded)}
	add := func(name, value string) {
		env = append(env, "PARAM_"+notInVariable.ReplaceAllString(strings.ToUpper(name), "_")+"="+value)
	}
	for _, parameter := range parameters {
		if parameter.String != nil {
			add(parameter.Name, *parameter.String)
		}
		for _, key := range slices.Sorted(maps.Keys(parameter.Map)) {
			add(parameter.Name+"_"+key, parameter.Map[key])
		}
		for i, item := range parameter.Array {
			add(parameter.Name+"_"+strconv.Itoa(i), item)
		}
	}
	return env
}

// RevisionVariables are the build variables that hold a revision.
func RevisionVariables(revision string) []string {
	return []string{
		"ARGOCD_APP_REVISION=" + revision,
		"ARGOCD_APP_REVISION_SHORT=" + truncate(revision, 7),
		"ARGOCD_APP_REVISION_SHORT_8=" + truncate(revision, 8),
	}
}
