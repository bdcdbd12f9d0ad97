package health

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/flotilla-cd/flotilla/internal/settings"
)

// Script is a Lua check for the kinds that match a pattern.
type Script struct {
	pattern string
	source  settings.HealthScript
	// origin says where the script came from.
	origin Rule
}

// LoadScripts reads scripts laid out as <group>/<Kind>/health.lua. As in Argo
// CD's own collection, an underscore in a folder's name is a wildcard.
func LoadScripts(folder fs.FS) (map[string]settings.HealthScript, error) {
	files, err := fs.Glob(folder, "*/*/health.lua")
	if err != nil {
		return nil, err
	}
	if len(files) == 0 {
		return nil, errors.New("it holds no <group>/<Kind>/health.lua")
	}

	scripts := map[string]settings.HealthScript{}
	for _, file := range files {
		source, err := fs.ReadFile(folder, file)
		if err != nil {
			return nil, err
		}
		pattern := strings.ReplaceAll(path.Dir(file), "_", "*")
		scripts[pattern] = settings.HealthScript{Source: string(source), UseOpenLibs: true}
	}
	return scripts, nil
}

// newScripts puts exact names before wildcards.
func newScripts(sources map[string]settings.HealthScript, origin Rule) []*Script {
	var scripts []*Script
	for _, pattern := range slices.Sorted(maps.Keys(sources)) {
		scripts = append(scripts, &Script{pattern: pattern, source: sources[pattern], origin: origin})
	}
	slices.SortStableFunc(scripts, func(a, b *Script) int {
		return strings.Count(a.pattern, "*") - strings.Count(b.pattern, "*")
	})
	return scripts
}

// Run checks an object, given as JSON, in a worker process. An error comes with
// the status Unknown. It is the script's fault unless it is ErrWorkerLost.
func (s *Script) Run(ctx context.Context, object []byte) (Status, error) {
	status, err := workers.run(ctx, checkRequest{Source: s.source.Source, OpenLibs: s.source.UseOpenLibs, Object: object})
	if err == nil {
		return status, nil
	}
	if !errors.Is(err, ErrWorkerLost) {
		err = fmt.Errorf("correct the health script for %s: %w", s.pattern, err)
	}
	return unknown(err.Error()), err
}
