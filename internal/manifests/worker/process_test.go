package worker

import (
	"errors"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/flotilla-cd/flotilla/internal/manifests/tool"
)

func TestMain(m *testing.M) {
	RunIfAsked()
	os.Exit(m.Run())
}

func TestAWorkerThatIsNotToBlameIsLost(t *testing.T) {
	for name, c := range map[string]struct {
		signal syscall.Signal
		want   string
	}{
		"starved": {syscall.SIGSTOP, "with almost no processor time"},
		"killed":  {syscall.SIGKILL, "signal: killed"},
	} {
		t.Run(name, func(t *testing.T) {
			worker, err := start(Limits{Time: 3 * time.Second, MemoryBytes: 1 << 30})
			if err != nil {
				t.Fatal(err)
			}
			if err := worker.command.Process.Signal(c.signal); err != nil {
				t.Fatal(err)
			}
			_, err = worker.run(t.Context(), []byte("{}"), func(tool.Question) tool.Answer { return tool.Answer{} })
			if !errors.Is(err, ErrLost) || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v, want a lost worker and %q", err, c.want)
			}
		})
	}
}

func TestTheHostsTimeIsNotChargedToTheWorker(t *testing.T) {
	const limit = 3 * time.Second
	worker, err := start(Limits{Time: limit, MemoryBytes: 1 << 30})
	if err != nil {
		t.Fatal(err)
	}
	defer worker.stop()

	// The read stands for one that waits for a busy disk, or for the lock of a pack.
	slowRead := func(question tool.Question) tool.Answer {
		if question.Topic == tool.AskOpen {
			return tool.Answer{}
		}
		time.Sleep(limit + time.Second)
		return tool.Answer{Error: "absent", Absent: true}
	}
	output, err := worker.run(t.Context(), []byte(`{"Sources": [{"path": "app"}], "Refs": [{}]}`), slowRead)
	if err != nil || !output.LacksFolder {
		t.Errorf("got %+v and %v, want the render's own answer", output, err)
	}
}
