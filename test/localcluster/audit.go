package localcluster

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/flotilla-cd/flotilla/test/scope"
)

const (
	auditedGroup = "audited"
	auditPolicy  = `apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
- {level: None, verbs: [watch]}
- {level: None, resources: [{group: coordination.k8s.io}]}
- {level: Metadata, userGroups: [audited]}
`
)

// Request is one entry of the API server's audit log. Watches and Leases have none.
type Request struct {
	Verb, RequestURI string
	User             struct{ Username string }
	ImpersonatedUser struct{ Username string }
	ObjectRef        struct{ Resource, Namespace, Name string }
	ResponseStatus   struct{ Code int }
}

// IsWrite is false for reads and dry runs.
func (r Request) IsWrite() bool {
	return r.Verb != "get" && r.Verb != "list" && !strings.Contains(r.RequestURI, "dryRun=")
}

func (r Request) String() string {
	return fmt.Sprintf("%s %s (%d)", r.Verb, r.RequestURI, r.ResponseStatus.Code)
}

// Audit follows one user's requests.
type Audit struct {
	user        string
	log         *bufio.Reader
	partialLine []byte
	requests    []Request
}

// Audit starts to follow a user now.
func (c *Cluster) Audit(t scope.T, user string) *Audit {
	file, err := os.Open(c.auditLog)
	scope.Check(t, err)
	t.Cleanup(func() { _ = file.Close() })
	_, err = file.Seek(0, io.SeekEnd)
	scope.Check(t, err)
	return &Audit{user: user, log: bufio.NewReader(file)}
}

// Requests lists all so far.
func (a *Audit) Requests() []Request {
	for {
		part, err := a.log.ReadBytes('\n')
		a.partialLine = append(a.partialLine, part...)
		if err != nil {
			return a.requests
		}
		a.addLine(a.partialLine)
		a.partialLine = a.partialLine[:0]
	}
}

func (a *Audit) addLine(line []byte) {
	if !bytes.Contains(line, []byte(a.user)) {
		return
	}
	var request Request
	// The first line may be the tail of one that was being written, and then does not parse.
	err := json.Unmarshal(line, &request)
	if err == nil && request.User.Username == a.user {
		a.requests = append(a.requests, request)
	}
}
