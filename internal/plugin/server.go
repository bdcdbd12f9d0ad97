package plugin

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"time"
)

// The controller posts a Call as one line of JSON, and then the files. The reply is the output, or with
// another status than 200 the error. Both ends are the same binary, so this needs no version.

// ServerName is the command of users' sidecars.
const ServerName = "argocd-cmp-server"

const (
	socketSuffix = ".sock"
	noticeSuffix = ".json"
)

// notice lies beside a sidecar's socket. It outlasts the sidecar, so that the sources of a dead one are still known as its own.
type notice struct {
	Description
	Started time.Time
}

// Server is a sidecar.
type Server struct {
	Config *Config
	// SocketDir is shared with the controller. WorkDir is the server's own, and is emptied.
	SocketDir, WorkDir string
	Log                *slog.Logger
}

// Serve runs until the context ends.
func (s *Server) Serve(ctx context.Context) error {
	removeAll(s.WorkDir)
	if err := os.MkdirAll(s.WorkDir, 0o700); err != nil {
		return fmt.Errorf("mount an emptyDir at /tmp, or set ARGOCD_CMP_WORKDIR: %w", err)
	}
	listener, err := s.listen(ctx)
	if err != nil {
		return fmt.Errorf("mount the volume plugins at %s: %w", s.SocketDir, err)
	}
	s.Log.Info("Serving", "plugin", s.Config.Describe().Name, "socket", listener.Addr().String())

	server := &http.Server{
		Handler:           http.HandlerFunc(s.handle),
		ReadHeaderTimeout: time.Minute,
		BaseContext:       func(net.Listener) context.Context { return ctx },
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	// The end of the context stops the commands, and this waits for them.
	ending, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*stopGrace)
	defer cancel()
	return server.Shutdown(ending)
}

// listen writes the notice last, because that makes the controller try the plugin again. The controller runs as another user.
func (s *Server) listen(ctx context.Context) (net.Listener, error) {
	description := s.Config.Describe()
	base := filepath.Join(s.SocketDir, description.Name)
	if err := os.Remove(base + socketSuffix); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "unix", base+socketSuffix)
	if err != nil {
		return nil, err
	}
	encoded, _ := json.Marshal(notice{Description: description, Started: time.Now()}) // Strings and a time always encode.
	err = errors.Join(
		os.Chmod(base+socketSuffix, 0o666), //nolint:gosec // Only the pod's containers see the folder.
		replaceFile(base+noticeSuffix, 0o644, func(file io.Writer) error {
			_, err := file.Write(encoded)
			return err
		}),
	)
	if err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	return listener, nil
}

func (s *Server) handle(reply http.ResponseWriter, request *http.Request) {
	started := time.Now()
	body := bufio.NewReader(request.Body)
	var call Call
	line, err := body.ReadBytes('\n')
	if err == nil {
		err = json.Unmarshal(line, &call)
	}
	var output []byte
	if err == nil {
		output, err = s.Config.runIn(request.Context(), s.WorkDir, call, body)
	}

	// The cause is logged by the controller, which can mask the values in it.
	level := slog.LevelDebug
	if err != nil {
		level = slog.LevelWarn
	}
	s.Log.Log(request.Context(), level, "Ran", "step", call.Step, "folder", call.Dir, "failed", err != nil, "took", time.Since(started))
	if err != nil {
		http.Error(reply, err.Error(), http.StatusUnprocessableEntity)
		return
	}
	// With the length, output that was cut short cannot pass for the whole.
	reply.Header().Set("Content-Length", strconv.Itoa(len(output)))
	reply.Header().Set("Content-Type", "application/octet-stream")
	_, _ = reply.Write(output) // The controller reports a broken connection.
}

// CopyServer puts this binary into a folder, under the name by which sidecars run it.
func CopyServer(dir string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	binary, err := os.Open(self) //nolint:gosec // It is this program.
	if err != nil {
		return err
	}
	defer binary.Close()
	return replaceFile(filepath.Join(dir, ServerName), 0o755, func(file io.Writer) error {
		_, err := io.Copy(file, binary)
		return err
	})
}

// replaceFile never lets a reader see half a file.
func replaceFile(name string, mode fs.FileMode, write func(io.Writer) error) error {
	file, err := os.CreateTemp(filepath.Dir(name), ".new-")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	if err := errors.Join(write(file), file.Chmod(mode), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), name)
}
