package application

import (
	"context"
	"fmt"
	"runtime/debug"
	"strings"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/engine"
	"github.com/flotilla-cd/flotilla/internal/fleet"
)

// containPanic makes a panic the failure of this app alone. Its status then says so,
// instead of staying Synced, and other apps do not wait for its render.
func (p *pass) containPanic(ctx context.Context, work func() error) (err error) {
	defer func() {
		cause := recover()
		if cause == nil {
			return
		}
		p.log.Warn("A reconcile panicked", fmt.Sprintf("%v\n%s", cause, debug.Stack()))
		firstLine, _, _ := strings.Cut(fmt.Sprint(cause), "\n")
		err = fmt.Errorf("a bug in Flotilla stopped this app: %s. Please report it, with the stack trace from the controller's log", firstLine)

		// The stages may have left their copy half changed.
		p.app = p.stored.DeepCopy()
		p.operation = engine.OperationOf(p.app)
		p.conditions = engine.Conditions{{Type: v1alpha1.ConditionComparisonError, Message: err.Error()}}
		engine.ReportRefused(&p.app.Status)
		p.Fleet.Rendered(ctx, p.ticket, p.app, fleet.Render{Err: err})
	}()
	return work()
}
