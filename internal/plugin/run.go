package plugin

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// Step is what a plugin is asked to do.
type Step string

// The steps. Generate runs init first.
const (
	Discover Step = "discover"
	Generate Step = "generate"
)

// Call is one request to a plugin.
type Call struct {
	Step Step
	// Dir is the source's folder among the files.
	Dir string
	// Env is added to the environment of the process that runs the plugin.
	Env     []string
	Timeout time.Duration
	Git     *GitCredentials
}

// Files writes a repository as a tar archive.
type Files func(io.Writer) error

// Runner runs one plugin. The output of Discover is empty unless the plugin claims the source.
type Runner interface {
	Run(ctx context.Context, call Call, files Files) (output []byte, err error)
}

// Run implements Runner, on this machine.
func (c *Config) Run(ctx context.Context, call Call, files Files) ([]byte, error) {
	archive := stream(files)
	defer archive.Close()
	return c.runIn(ctx, os.TempDir(), call, archive)
}

// stream writes the files as fast as they are read. Closing the result ends that.
func stream(files Files) io.ReadCloser {
	reader, writer := io.Pipe()
	go func() { writer.CloseWithError(files(writer)) }()
	return reader
}

// runIn works in a new folder below parent, and removes it afterwards.
func (c *Config) runIn(ctx context.Context, parent string, call Call, archive io.Reader) ([]byte, error) {
	tooSlow := fmt.Errorf("it exceeds the time limit of %s: look for what it waits for, or raise --plugin-timeout", call.Timeout)
	ctx, cancel := context.WithTimeoutCause(ctx, call.Timeout, tooSlow)
	defer cancel()
	work, err := os.MkdirTemp(parent, "plugin-")
	if err != nil {
		return nil, err
	}
	defer removeAll(work)

	repository := filepath.Join(work, "repository")
	if err := unpack(ctx, archive, repository, c.Spec.PreserveFileMode); err != nil {
		return nil, fmt.Errorf("the repository cannot be unpacked: %w", err)
	}
	gitEnv, err := call.Git.environment(work)
	if err != nil {
		return nil, err
	}
	if !filepath.IsLocal(call.Dir) {
		return nil, fmt.Errorf("the folder %s is outside the repository", call.Dir)
	}
	runner := &processes{dir: filepath.Join(repository, call.Dir), env: slices.Concat(call.Env, gitEnv)}
	defer runner.endAll()

	if call.Step == Discover {
		return c.discover(ctx, runner)
	}
	if c.Spec.Init.isSet() {
		if err := runner.run(ctx, c.Spec.Init, nil); err != nil {
			return nil, fmt.Errorf("init: %w", err)
		}
	}
	var output bytes.Buffer
	if err := runner.run(ctx, c.Spec.Generate, &output); err != nil {
		return nil, fmt.Errorf("generate: %w", err)
	}
	return output.Bytes(), nil
}

func (c *Config) discover(ctx context.Context, runner *processes) ([]byte, error) {
	var output bytes.Buffer
	err := runner.run(ctx, c.Spec.Discover.Find.command, &output)
	if exit, exited := errors.AsType[*exitError](err); exited && exit.meansNoMatch() {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("discover: %w", err)
	}
	if len(bytes.TrimSuffix(output.Bytes(), []byte("\n"))) == 0 {
		return nil, nil
	}
	// What the command found may be a line of a Secret.
	return []byte("claimed"), nil
}

func unpack(ctx context.Context, archive io.Reader, dir string, preserveModes bool) error {
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()

	entries := tar.NewReader(archive)
	for ctx.Err() == nil {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			// A server notices that its client has gone only once it has read the whole request.
			_, err = io.Copy(io.Discard, archive)
			return err
		}
		if err != nil {
			return err
		}
		if err := unpackEntry(root, header, entries, preserveModes); err != nil {
			return err
		}
	}
	return context.Cause(ctx)
}

func unpackEntry(root *os.Root, header *tar.Header, content io.Reader, preserveModes bool) error {
	switch header.Typeflag {
	case tar.TypeDir:
		return root.Mkdir(header.Name, 0o755)
	case tar.TypeSymlink:
		return root.Symlink(header.Linkname, header.Name)
	}
	mode := fs.FileMode(0o644)
	if preserveModes {
		mode = header.FileInfo().Mode().Perm()
	}
	file, err := root.OpenFile(header.Name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}

// removeAll also removes folders that a plugin has made read-only, as package managers do with their caches.
func removeAll(dir string) {
	if os.RemoveAll(dir) == nil {
		return
	}
	_ = filepath.WalkDir(dir, func(name string, entry fs.DirEntry, _ error) error {
		if entry != nil && entry.IsDir() {
			_ = os.Chmod(name, 0o700) //nolint:gosec // A folder needs the bit for searching.
		}
		return nil
	})
	_ = os.RemoveAll(dir) // What is left goes when the sidecar starts again.
}
