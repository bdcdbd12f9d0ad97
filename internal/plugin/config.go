// Package plugin runs Argo CD's config management plugins: in a sidecar, which this binary
// serves over a Unix socket, or for the offline commands on the user's own machine.
//
// It knows commands and files. Which plugin renders which source is for package manifests to decide.
package plugin

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/flotilla-cd/flotilla/internal/document"
)

const maxConfigBytes = 1 << 20

// Config is a plugin.yaml. Other fields are ignored, because files in wide use still hold some that Argo CD has dropped.
type Config struct {
	Kind     string `json:"kind"`
	Metadata struct {
		Name string `json:"name"`
	} `json:"metadata"`
	Spec struct {
		Version  word    `json:"version"`
		Init     command `json:"init"`
		Generate command `json:"generate"`
		Discover struct {
			FileName string `json:"fileName"`
			Find     struct {
				command
				Glob string `json:"glob"`
			} `json:"find"`
		} `json:"discover"`
		PreserveFileMode bool `json:"preserveFileMode"`
		ProvideGitCreds  bool `json:"provideGitCreds"`
	} `json:"spec"`
}

// word is a string that may be written without quotes, as in `args: [--depth, 1]`.
type word string

func (w *word) UnmarshalJSON(data []byte) error {
	if data[0] == '{' || data[0] == '[' {
		return errors.New("a map or a list stands where a word belongs")
	}
	if data[0] == '"' || string(data) == "null" {
		return json.Unmarshal(data, (*string)(w))
	}
	*w = word(data)
	return nil
}

type command struct {
	Command []word `json:"command"`
	Args    []word `json:"args"`
}

func (c command) isSet() bool { return len(c.Command) > 0 }

func (c command) words() []string {
	var words []string
	for _, each := range slices.Concat(c.Command, c.Args) {
		words = append(words, string(each))
	}
	return words
}

// Description is what the controller must know of a plugin to choose it. At most one discovery rule is set.
type Description struct {
	// Name includes the version.
	Name string
	// FileName is a pattern in which no wildcard crosses folders. In Glob, ** does.
	FileName, Glob      string `json:",omitempty"`
	DiscoversByCommand  bool   `json:",omitempty"`
	WantsGitCredentials bool   `json:",omitempty"`
	// Problem is set if a sidecar did not say which sources are its own.
	Problem string `json:",omitempty"`
}

// HasRule reports whether the plugin may claim a source that does not name it.
func (d Description) HasRule() bool {
	return d.FileName != "" || d.Glob != "" || d.DiscoversByCommand || d.Problem != ""
}

// Load reads a plugin.yaml.
func Load(name string) (*Config, error) {
	text, err := readSmallFile(name)
	if err != nil {
		return nil, err
	}
	encoded, err := document.First(name, text)
	if err != nil {
		return nil, err
	}
	config := &Config{}
	if encoded != nil {
		if err := json.Unmarshal(encoded, config); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}

	switch {
	case config.Kind != "ConfigManagementPlugin":
		return nil, fmt.Errorf("%s is of the kind %q: give a plugin.yaml, whose kind is ConfigManagementPlugin", name, config.Kind)
	case config.Metadata.Name == "" || strings.Contains(config.Describe().Name, "/"):
		return nil, fmt.Errorf("%s needs a metadata.name, with no slash in it or in spec.version", name)
	case !config.Spec.Generate.isSet():
		return nil, fmt.Errorf("%s needs a spec.generate.command", name)
	}
	return config, nil
}

func readSmallFile(name string) ([]byte, error) {
	file, err := os.Open(name) //nolint:gosec // The admin or the user named it.
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxConfigBytes+1))
	if len(text) > maxConfigBytes {
		return nil, fmt.Errorf("%s exceeds the limit of %d MiB", name, maxConfigBytes>>20)
	}
	return text, err
}

// Describe keeps only the first discovery rule that is set.
func (c *Config) Describe() Description {
	description := Description{Name: c.Metadata.Name, WantsGitCredentials: c.Spec.ProvideGitCreds}
	if c.Spec.Version != "" {
		description.Name += "-" + string(c.Spec.Version)
	}
	switch discover := c.Spec.Discover; {
	case discover.FileName != "":
		description.FileName = discover.FileName
	case discover.Find.Glob != "":
		description.Glob = discover.Find.Glob
	default:
		description.DiscoversByCommand = discover.Find.isSet()
	}
	return description
}
