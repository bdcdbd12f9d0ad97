// Package tool runs the renderers: directories, Jsonnet, Kustomize and Helm.
//
// It runs inside a worker process, and learns about files, the network and the
// cluster only by asking its Host.
package tool

import (
	"errors"
	"fmt"
	"regexp"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/settings"
	"github.com/flotilla-cd/flotilla/internal/source"
)

const maxOutputBytes = 128 << 20

// Job is one Application's render.
type Job struct {
	Name, Instance, Project, Namespace string
	Sources                            []v1alpha1.ApplicationSource
	// Refs says where each source's files are.
	Refs     []source.Ref
	Multiple bool
	Tools    settings.Tools
	// MaxDirectoryBytes bounds the manifests of one directory source. Zero means no bound.
	MaxDirectoryBytes int64
	Plugins           Plugins `json:",omitzero"`
	// SkipPlugins turns off the discovery of plugins, and SkipDecryption all that has to do with SOPS.
	SkipPlugins, SkipDecryption bool `json:",omitempty"`
}

// Object is one rendered object, as the tool gave it.
type Object struct {
	JSON []byte
	// Source is the index of its source.
	Source int
	// File is where it came from, if that is known.
	File string
	// Volatile lists, as JSON pointers, the fields that differ between two
	// renders of the same inputs, such as a random password.
	Volatile []string
}

// Output is how a Job ended.
type Output struct {
	Objects  []Object
	Types    []v1alpha1.SourceType
	Warnings []string
	Error    string
	// LacksFolder says that Error is a source folder that does not exist.
	LacksFolder bool
	// Guessed counts the sources whose tool was taken from their files, because no plugin claimed them.
	Guessed int
	// LacksPlugins says that Error is about a plugin whose sidecar has not started.
	LacksPlugins bool
	// Decrypted holds the values that came from encrypted files. Unopened names the files that got stand-ins instead.
	Decrypted, Unopened []string
	// Tainted says that the render changed the process's global state.
	Tainted bool
}

// session is the state of one Job.
type session struct {
	Job
	host    Host
	output  Output
	trees   map[source.Ref]*tree
	lookups map[Query]Answer
	// plaintexts holds the files that have been decrypted, by their ciphertext.
	plaintexts map[string][]byte

	// mayBeRandom is set by a chart whose output may differ between renders.
	mayBeRandom bool
	// secondRender is set during the render that finds out where it differs.
	secondRender bool

	// chartValues and chartOutputs are kept so that an error can be cleared of the Secret values in them.
	chartValues  []map[string]any
	chartOutputs [][]byte
}

// Run renders every source of a Job.
func Run(job Job, host Host) (output Output) {
	s := &session{Job: job, host: host, trees: map[source.Ref]*tree{}, lookups: map[Query]Answer{}, plaintexts: map[string][]byte{}}
	defer func() {
		// A panic's value may quote a Secret.
		if recover() != nil {
			output = Output{Error: "the renderer crashed on this input: check the files that changed last", Tainted: true}
		}
	}()
	if err := s.renderAll(); err != nil {
		s.output.Objects = nil
		s.output.Error = s.redact(err.Error())
	}
	return s.output
}

var refName = regexp.MustCompile(`^[a-zA-Z0-9_-]+$`)

func (s *session) renderAll() error {
	if err := s.checkRefNames(); err != nil {
		return err
	}
	size := 0
	s.output.Types = make([]v1alpha1.SourceType, len(s.Sources))
	for i := range s.Sources {
		objects, err := s.renderAndCompare(i)
		if err != nil && s.Multiple {
			return fmt.Errorf("source %d: %w", i+1, err)
		}
		if err != nil {
			return err
		}

		for _, object := range objects {
			size += len(object.JSON)
			if size > maxOutputBytes {
				return fmt.Errorf("the output exceeds the limit of %d MiB: split the app", maxOutputBytes>>20)
			}
			if err := s.refuseCiphertext(object); err != nil {
				return err
			}
			object.Source = i
			s.output.Objects = append(s.output.Objects, object)
		}
	}
	return nil
}

func (s *session) checkRefNames() error {
	if !s.Multiple {
		return nil
	}
	seen := map[string]bool{}
	for _, spec := range s.Sources {
		if spec.Ref != "" && (seen[spec.Ref] || !refName.MatchString(spec.Ref)) {
			return fmt.Errorf("ref %q must be unique, and hold only letters, digits, _ and -", spec.Ref)
		}
		seen[spec.Ref] = true
	}
	return nil
}

// renderAndCompare renders a source. If its output may be random, a second render shows which fields are.
func (s *session) renderAndCompare(index int) ([]Object, error) {
	s.mayBeRandom = false
	s.secondRender = false
	objects, err := s.renderSource(index)
	if err != nil || !s.mayBeRandom {
		return objects, err
	}

	s.secondRender = true
	second, err := s.renderSource(index)
	if err != nil {
		return nil, err
	}
	if len(second) != len(objects) {
		return nil, errors.New("the chart gives a different number of objects each time: " +
			"make its conditions independent of chance and time")
	}
	return objects, markVolatile(objects, second)
}

func (s *session) warn(format string, args ...any) {
	if !s.secondRender {
		s.output.Warnings = append(s.output.Warnings, fmt.Sprintf(format, args...))
	}
}
