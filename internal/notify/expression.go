package notify

import (
	"fmt"
	"maps"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/vm"
)

const (
	// maxTurns bounds the loops of an expression, which runs in a reconcile and cannot be cancelled.
	maxTurns = 100_000
	// turnFunction has a name that no expression can spell, and so none can replace.
	turnFunction = "count a turn"
)

// turnCounter makes each turn of a loop call turnFunction first.
type turnCounter struct{}

// Visit implements ast.Visitor.
func (turnCounter) Visit(node *ast.Node) {
	if body, isLoop := (*node).(*ast.PredicateNode); isLoop {
		count := &ast.CallNode{Callee: &ast.IdentifierNode{Value: turnFunction}}
		body.Node = &ast.SequenceNode{Nodes: []ast.Node{count, body.Node}}
	}
}

func compileExpression(text string) (*vm.Program, error) {
	return expr.Compile(text, expr.Patch(turnCounter{}))
}

func runExpression(program *vm.Program, variables map[string]any) (any, error) {
	turns := 0
	counted := maps.Clone(variables)
	counted[turnFunction] = func() (bool, error) {
		turns++
		if turns > maxTurns {
			return false, fmt.Errorf("its loops take over %d turns: simplify it", maxTurns)
		}
		return true, nil
	}
	return expr.Run(program, counted)
}
