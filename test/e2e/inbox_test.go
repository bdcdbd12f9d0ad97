package e2e_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/textproto"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/flotilla-cd/flotilla/test/localcluster"
)

// inbox keeps what a server on loopback has been sent.
type inbox struct {
	w       *world
	address string
	// status, unless it is zero, is what an HTTP server refuses each message with.
	status  atomic.Int64
	refused atomic.Int64

	mu       sync.Mutex
	messages []string
}

func (in *inbox) add(message string) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.messages = append(in.messages, message)
}

func (in *inbox) all() []string {
	in.mu.Lock()
	defer in.mu.Unlock()
	return slices.Clone(in.messages)
}

// matching lists the messages that have all the words.
func (in *inbox) matching(words ...string) []string {
	return slices.DeleteFunc(in.all(), func(message string) bool { return says(message, words) != nil })
}

func (in *inbox) await(words ...string) string {
	in.w.Helper()
	in.w.await(func() error {
		if len(in.matching(words...)) == 0 {
			return fmt.Errorf("no message says %q: there are %q", words, in.all())
		}
		return nil
	})
	return in.matching(words...)[0]
}

// webInbox answers as Slack does, which will do for a webhook too. A message is the body, or the fields of a form.
func (w *world) webInbox() *inbox {
	in := &inbox{w: w}
	in.address = localcluster.Listen(w, http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		if status := in.status.Load(); status != 0 {
			in.refused.Add(1)
			out.Header().Set("Retry-After", r.URL.Query().Get("retry-after"))
			out.WriteHeader(int(status))
			return
		}
		if strings.HasSuffix(r.URL.Path, "chat.postMessage") {
			in.add(fmt.Sprintf("%s #%s %s %s", r.FormValue("token"), r.FormValue("channel"), r.FormValue("text"), r.FormValue("attachments")))
		} else {
			in.add(string(must(io.ReadAll(r.Body))))
		}
		out.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(out, `{"ok": true, "channel": "C1", "ts": "1.1"}`)
	})).URL
	return in
}

// mailInbox speaks as much SMTP as it takes to receive a message.
func (w *world) mailInbox() *inbox {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	w.Cleanup(func() { _ = listener.Close() })
	in := &inbox{w: w, address: listener.Addr().String()}
	go func() {
		for {
			connection, err := listener.Accept()
			if err != nil {
				return
			}
			go in.receiveMail(textproto.NewConn(connection))
		}
	}()
	return in
}

func (in *inbox) receiveMail(client *textproto.Conn) {
	defer client.Close()
	for reply := "220 ready"; client.PrintfLine("%s", reply) == nil; {
		command, err := client.ReadLine()
		switch {
		case err != nil:
			return
		case command == "QUIT":
			reply = "221 bye"
		case command == "DATA":
			_ = client.PrintfLine("354 go on")
			mail, _ := client.ReadDotBytes()
			in.add(strings.ReplaceAll(string(mail), "=\n", ""))
			reply = "250 kept"
		default:
			reply = "250 fine"
		}
	}
}
