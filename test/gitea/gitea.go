// Package gitea runs a real Gitea on loopback.
package gitea

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/flotilla-cd/flotilla/test/scope"
)

// These are the admin's.
const (
	User     = "robot"
	Password = "password-of-robot"
)

const nobody = 65534

// settings turn off all that would call out. Whatever still tries is sent to a proxy, which fails the test.
const settings = `
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = %[1]s
ROOT_URL = http://127.0.0.1:%[1]s/
OFFLINE_MODE = true
DISABLE_SSH = true
LFS_START_SERVER = true
[database]
DB_TYPE = sqlite3
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[picture]
DISABLE_GRAVATAR = true
ENABLE_FEDERATED_AVATAR = false
[cron.update_checker]
ENABLED = false
[oauth2]
ENABLED = false
[actions]
ENABLED = false
[mirror]
ENABLED = false
[webhook]
ALLOWED_HOST_LIST = loopback
[api]
MAX_RESPONSE_ITEMS = 2
[proxy]
PROXY_ENABLED = true
PROXY_URL = %[2]s
PROXY_HOSTS = *.*[a-z]
[log]
LEVEL = Warn
`

// Server is a running Gitea, whose lists have two items to a page.
type Server struct {
	URL, Token string

	t          scope.T
	dir, proxy string
}

// Start runs the gitea on PATH until the scope ends.
func Start(t scope.T) *Server {
	var calledOut atomic.Pointer[string]
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		calledOut.Store(&r.Host)
		w.WriteHeader(http.StatusForbidden)
	}))
	t.Cleanup(func() {
		proxy.Close()
		if host := calledOut.Load(); host != nil {
			t.Fatalf("Gitea tried to reach %s", *host)
		}
	})

	address := scope.FreeAddress(t)
	_, port, _ := net.SplitHostPort(address)
	s := &Server{URL: "http://" + address, t: t, proxy: proxy.URL}
	s.install(fmt.Sprintf(settings, port, proxy.URL))
	s.run("migrate")
	created := s.run("admin", "user", "create", "--admin", "--username", User, "--password", Password,
		"--email", User+"@example.com", "--must-change-password=false", "--access-token")
	_, after, _ := strings.Cut(created, "Access token was successfully created... ")
	s.Token, _, _ = strings.Cut(after, "\n")
	s.serve()
	return s
}

// install gives Gitea a folder with a copy of itself. It does not run as root, so root runs it as nobody, who can read no home folder.
func (s *Server) install(settings string) {
	program, err := exec.LookPath("gitea")
	scope.Check(s.t, err)
	s.dir, err = os.MkdirTemp("", "gitea-")
	scope.Check(s.t, err)
	s.t.Cleanup(func() { _ = os.RemoveAll(s.dir) })

	config := scope.WriteFile(s.t, s.dir, "app.ini", settings)
	scope.Check(s.t, os.Chmod(scope.WriteFile(s.t, s.dir, "gitea", scope.ReadFile(s.t, program)), 0o755))
	if os.Geteuid() == 0 {
		scope.Check(s.t, os.Chown(s.dir, nobody, nobody))
		scope.Check(s.t, os.Chown(config, nobody, nobody))
	}
}

func (s *Server) command(args ...string) *exec.Cmd {
	command := exec.Command(filepath.Join(s.dir, "gitea"), append([]string{"--config", filepath.Join(s.dir, "app.ini")}, args...)...)
	command.Dir = s.dir
	command.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + s.dir, "GITEA_WORK_DIR=" + s.dir, "HTTP_PROXY=" + s.proxy, "HTTPS_PROXY=" + s.proxy}
	if os.Geteuid() == 0 {
		command.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	}
	return command
}

func (s *Server) run(args ...string) string {
	output, err := s.command(args...).CombinedOutput()
	if err != nil {
		s.t.Fatalf("gitea %s: %v\n%s", args[0], err, output)
	}
	return string(output)
}

func (s *Server) serve() {
	log, err := os.Create(filepath.Join(s.dir, "output.log"))
	scope.Check(s.t, err)
	defer log.Close()
	web := s.command("web")
	web.Stdout = log
	web.Stderr = log
	scope.Check(s.t, web.Start())
	s.t.Cleanup(func() {
		_ = web.Process.Kill()
		_ = web.Wait()
	})

	scope.Await(s.t, time.Minute, func() error {
		if _, err := s.send(http.MethodGet, "/api/v1/version", ""); err != nil {
			return fmt.Errorf("%w\n%s", err, scope.ReadFile(s.t, log.Name()))
		}
		return nil
	})
}

// Call makes a request as the admin, which must succeed, and gives the reply.
func (s *Server) Call(method, path, body string) string {
	s.t.Helper()
	reply, err := s.send(method, path, body)
	scope.Check(s.t, err)
	return reply
}

func (s *Server) send(method, path, body string) (string, error) {
	request, err := http.NewRequestWithContext(s.t.Context(), method, s.URL+path, strings.NewReader(body))
	if err != nil {
		return "", err
	}
	request.SetBasicAuth(User, Password)
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	if response.StatusCode >= http.StatusMultipleChoices {
		return "", fmt.Errorf("%s %s: %s: %s", method, path, response.Status, reply)
	}
	return string(reply), err
}
