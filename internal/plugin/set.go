package plugin

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"time"
)

const (
	pollInterval = time.Second
	// startGrace is how long after the controller its sidecars may start, before apps report that as an error.
	startGrace = time.Minute
)

// Plugin is one that can be run.
type Plugin struct {
	Description
	Runner
	// Started changes when its sidecar starts again, perhaps with other settings.
	Started time.Time
}

// Set is the plugins at one moment, in the order in which they are asked. It is immutable.
type Set struct {
	Plugins []Plugin
	// Incomplete says why there may be more. It is empty if there are none.
	Incomplete string
	// Starting is true while the rest are worth waiting for.
	Starting bool
}

// Provider gives the current Set.
type Provider interface{ Current() *Set }

// Current implements Provider, for a Set that never changes.
func (s *Set) Current() *Set { return s }

// Named returns the zero Plugin if there is none.
func (s *Set) Named(name string) Plugin {
	for _, candidate := range s.Plugins {
		if candidate.Name == name {
			return candidate
		}
	}
	return Plugin{}
}

// sort orders plugins by the names of their sockets, as Argo CD does.
func (s *Set) sort() {
	slices.SortFunc(s.Plugins, func(a, b Plugin) int { return cmp.Compare(a.Name+socketSuffix, b.Name+socketSuffix) })
}

// Add loads a plugin.yaml, to be run on this machine.
func (s *Set) Add(file string) error {
	config, err := Load(file)
	if err != nil {
		return err
	}
	description := config.Describe()
	if s.Named(description.Name).Runner != nil {
		return fmt.Errorf("another file has the plugin %s too: give each a name of its own", description.Name)
	}
	// On a person's own machine, git has that person's credentials.
	description.WantsGitCredentials = false
	s.Plugins = append(s.Plugins, Plugin{Description: description, Runner: config})
	s.sort()
	return nil
}

// Sidecars follows the sockets in a folder.
type Sidecars struct {
	dir string
	// expected names the containers that are to serve a plugin each.
	expected []string
	created  time.Time
	current  atomic.Pointer[Set]
}

// NewSidecars reads the folder once.
func NewSidecars(dir string, expected []string) *Sidecars {
	s := &Sidecars{dir: dir, expected: expected, created: time.Now()}
	s.current.Store(s.read())
	return s
}

// Current implements Provider.
func (s *Sidecars) Current() *Set { return s.current.Load() }

// Follow calls changed whenever Current does, until the context ends.
func (s *Sidecars) Follow(ctx context.Context, log *slog.Logger, changed func()) {
	s.Current().log(log)
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pollInterval):
		}
		if now := s.read(); !reflect.DeepEqual(now, s.Current()) {
			s.current.Store(now)
			now.log(log)
			changed()
		}
	}
}

func (s *Set) log(log *slog.Logger) {
	var names []string
	for _, each := range s.Plugins {
		names = append(names, each.Name)
	}
	if s.Incomplete != "" && !s.Starting {
		log.Error("Plugins are missing", "plugins", names, "cause", s.Incomplete)
		return
	}
	log.Info("Found plugins", "plugins", names)
}

func (s *Sidecars) read() *Set {
	entries, err := os.ReadDir(s.dir)
	if err != nil {
		return &Set{Incomplete: "the folder of the plugins' sockets cannot be read: " + err.Error()}
	}
	set := &Set{}
	isStarting := time.Since(s.created) < startGrace
	for _, entry := range entries {
		suffix := filepath.Ext(entry.Name())
		name := strings.TrimSuffix(entry.Name(), suffix)
		if (suffix != socketSuffix && suffix != noticeSuffix) || set.Named(name).Runner != nil {
			continue
		}
		found, err := s.readNotice(name)
		if err != nil {
			found.Problem = "its sidecar has not said which sources are its own: " +
				"its command must be /var/run/argocd/" + ServerName + ", from the volume var-files"
			set.Starting = isStarting
		}
		found.Name = name
		socket := sidecar(filepath.Join(s.dir, name+socketSuffix))
		set.Plugins = append(set.Plugins, Plugin{Description: found.Description, Runner: socket, Started: found.Started.UTC()})
	}
	set.sort()

	if len(set.Plugins) < len(s.expected) {
		set.Incomplete = fmt.Sprintf("only %d of the sidecars %s have started a plugin: "+
			"see their state and logs, and give each plugin a name of its own", len(set.Plugins), strings.Join(s.expected, ", "))
		set.Starting = isStarting
	}
	return set
}

func (s *Sidecars) readNotice(name string) (notice, error) {
	file := filepath.Join(s.dir, name+noticeSuffix)
	// A sidecar must not make the controller read a pipe, or one of the controller's own files.
	info, err := os.Lstat(file)
	if err != nil || !info.Mode().IsRegular() {
		return notice{}, errors.Join(err, os.ErrInvalid)
	}
	text, err := readSmallFile(file)
	if err != nil {
		return notice{}, err
	}
	var found notice
	err = json.Unmarshal(text, &found)
	return found, err
}
