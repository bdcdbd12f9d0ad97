package render

import (
	"slices"
	"text/template"
	"text/template/parse"
)

// instrument rewrites a parsed template so that every loop, call and output passes through budget.check.
func instrument(t *template.Template) {
	for _, defined := range t.Templates() {
		if defined.Tree != nil {
			instrumentList(defined.Root)
			// A template may call itself.
			checkAtStart(defined.Root)
		}
	}
}

func instrumentList(list *parse.ListNode) {
	if list == nil {
		return
	}
	for _, node := range list.Nodes {
		switch n := node.(type) {
		case *parse.ActionNode:
			// An action that declares a variable prints nothing.
			if len(n.Pipe.Decl) == 0 {
				n.Pipe.Cmds = append(n.Pipe.Cmds, checkCommand())
			}
		case *parse.RangeNode:
			instrumentBranch(&n.BranchNode)
			checkAtStart(n.List)
		case *parse.IfNode:
			instrumentBranch(&n.BranchNode)
		case *parse.WithNode:
			instrumentBranch(&n.BranchNode)
		}
	}
}

func instrumentBranch(branch *parse.BranchNode) {
	instrumentList(branch.List)
	instrumentList(branch.ElseList)
}

// checkAtStart has a list check the budget each time that it runs, even if it holds no action.
func checkAtStart(list *parse.ListNode) {
	if list == nil {
		return
	}
	nothing := &parse.StringNode{NodeType: parse.NodeString, Quoted: `""`}
	pipe := &parse.PipeNode{NodeType: parse.NodePipe, Cmds: []*parse.CommandNode{checkCommand(nothing)}}
	action := &parse.ActionNode{NodeType: parse.NodeAction, Pipe: pipe}
	list.Nodes = slices.Insert(list.Nodes, 0, parse.Node(action))
}

func checkCommand(args ...parse.Node) *parse.CommandNode {
	function := parse.NewIdentifier(checkFunction)
	return &parse.CommandNode{NodeType: parse.NodeCommand, Args: append([]parse.Node{function}, args...)}
}
