package notify

import (
	"bufio"
	"errors"
	"io"
	"net/http"
	"regexp"
	"runtime/debug"
	"strings"
	"sync"
	"time"

	telegram "github.com/OvyFlash/telegram-bot-api"
	smithyhttp "github.com/aws/smithy-go/transport/http"
	"github.com/sirupsen/logrus"

	"github.com/flotilla-cd/flotilla/internal/retryafter"
)

// The library's services take no client and no context, and keep the status and the headers of a reply to themselves.
// This file learns them all the same. Most services write each reply to the library's debug log, some use Go's default
// client, and two have it in their errors. A reply belongs to the call on whose goroutine it arrives.

// replies is what the servers have said during one call of a service.
type replies struct {
	mu           sync.Mutex
	anySucceeded bool
	// refusedWith is the status of the last reply that was an error.
	refusedWith int
	notBefore   time.Time
}

func (r *replies) note(status int, wait time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.anySucceeded = r.anySucceeded || status/100 == 2
	if status < http.StatusBadRequest {
		return
	}
	r.refusedWith = status
	if wait > time.Until(r.notBefore) {
		r.notBefore = time.Now().Add(wait)
	}
}

func (r *replies) noteResponse(response *http.Response) {
	r.note(response.StatusCode, retryafter.Of(response.Header))
}

func (r *replies) noteError(err error) {
	if fromAWS, isFromAWS := errors.AsType[*smithyhttp.ResponseError](err); isFromAWS {
		r.noteResponse(fromAWS.Response.Response)
	}
	if fromTelegram, isFromTelegram := errors.AsType[*telegram.Error](err); isFromTelegram {
		r.note(fromTelegram.Code, retryafter.Seconds(fromTelegram.RetryAfter))
	}
}

// pause is how much longer a server has asked to be left alone.
func (r *replies) pause() time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	return max(time.Until(r.notBefore), 0)
}

// judge adds what the servers said to a call's error, which may be nil.
func (r *replies) judge(err error) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	wait := max(time.Until(r.notBefore), 0)
	switch {
	case err != nil && wait > 0:
		return &refusal{status: r.refusedWith, reply: err.Error(), retryAfter: wait}
	case err == nil && r.refusedWith != 0 && !r.anySucceeded:
		// New Relic's and Google Chat's services do not look at the status.
		return &refusal{status: r.refusedWith, reply: http.StatusText(r.refusedWith), retryAfter: wait}
	}
	return err
}

// callsUnderWay holds the replies of each call, by the number of its goroutine.
var callsUnderWay sync.Map

// during notes the replies that a call gets.
func (r *replies) during(call func() error) error {
	own := goroutines()[0]
	callsUnderWay.Store(own, r)
	defer callsUnderWay.Delete(own)
	err := call()
	r.noteError(err)
	return err
}

var goroutineNumber = regexp.MustCompile(`(?m)^(?:created by .* in )?goroutine (\d+)`)

// goroutines gives the number of this goroutine, and then of the one that started it. Alertmanager's service starts one for each target.
func goroutines() []string {
	var numbers []string
	for _, match := range goroutineNumber.FindAllSubmatch(debug.Stack(), 2) {
		numbers = append(numbers, string(match[1]))
	}
	return numbers
}

func noteForCurrentCall(response *http.Response) {
	for _, number := range goroutines() {
		if heard, found := callsUnderWay.Load(number); found {
			heard.(*replies).noteResponse(response)
			return
		}
	}
}

// awaitPause holds back a client that tries again by itself. Slack's would do so at once, the first time.
func awaitPause() {
	if heard, found := callsUnderWay.Load(goroutines()[0]); found {
		time.Sleep(heard.(*replies).pause())
	}
}

// listenToLibrary also silences the library, whose log can quote tokens, and which exits if AWS's settings are malformed.
var listenToLibrary = sync.OnceFunc(func() {
	logrus.SetOutput(io.Discard)
	logrus.SetLevel(logrus.DebugLevel)
	logrus.AddHook(logListener{})
	logrus.StandardLogger().ExitFunc = func(int) { panic("the library cannot load its settings") }
	http.DefaultClient.Transport = clientListener{}
})

// logListener runs before each request that the library logs, and after each reply.
type logListener struct{}

// Levels implements logrus.Hook.
func (logListener) Levels() []logrus.Level { return []logrus.Level{logrus.DebugLevel} }

// Fire implements logrus.Hook.
func (logListener) Fire(entry *logrus.Entry) error {
	if strings.HasPrefix(entry.Message, "Sending request: ") {
		awaitPause()
	}
	dump, isReply := strings.CutPrefix(entry.Message, "Received response: ")
	if !isReply {
		return nil
	}
	response, err := http.ReadResponse(bufio.NewReader(strings.NewReader(dump)), nil)
	if err == nil {
		defer response.Body.Close()
		noteForCurrentCall(response)
	}
	return nil
}

// clientListener reads the replies to Go's default client, and changes nothing.
type clientListener struct{}

// RoundTrip implements http.RoundTripper.
func (clientListener) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := http.DefaultTransport.RoundTrip(request)
	if err == nil {
		noteForCurrentCall(response)
	}
	return response, err
}
