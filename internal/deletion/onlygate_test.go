package deletion

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/sets"
)

const (
	modulePath = "github.com/flotilla-cd/flotilla/"
	moduleRoot = "../.."
)

func TestOnlyTheGateSendsDelete(t *testing.T) {
	senders := sets.New[string]()
	for name, file := range parseController(t) {
		for _, function := range deleteSenders(file) {
			senders.Insert(name + ": " + function)
		}
	}

	assert.Equal(t, []string{
		"internal/deletion/gate.go: DeleteOwn",
		"internal/deletion/gate.go: deleteChild",
		"internal/deletion/gate.go: deleteObject",
		"internal/deletion/gate.go: deleteProject",
		// This is the transport for the gate's requests to a destination cluster. Any call of it counts as a DELETE.
		"internal/live/requests.go: Delete",
	}, sets.List(senders), "every deletion must go through the Gate, so that the guards judge it")
}

func TestWhatCountsAsSendingDelete(t *testing.T) {
	cases := map[string]struct {
		code string
		want bool
	}{
		"a client":                {`p.Client.Delete(ctx, app)`, true},
		"a view of a cluster":     {`view.Delete(ctx, object, policy)`, true},
		"all of a kind":           {`c.DeleteAllOf(ctx, &Secret{})`, true},
		"a collection":            {`secrets.DeleteCollection(ctx, options, selector)`, true},
		"a REST client":           {`rest.Delete().Name("web").Do(ctx)`, true},
		"a method value":          {`send := c.Delete`, true},
		"a method as an argument": {`slices.Delete(retry(c.Delete), 0, 1)`, true},
		"spread arguments":        {`c.Delete(arguments...)`, true},
		"the HTTP method":         {`request(http.MethodDelete, url)`, true},
		"the HTTP method by name": {`rest.Verb("DELETE")`, true},
		"not a key of a map":      {`records.Delete(name)`, false},
		"not a part of a slice":   {`slices.Delete(list, 0, 1)`, false},
		"not the guards' outcome": {`_ = verdict.Outcome == guard.Delete`, false},
		"not a call of the gate":  {`gate.DeleteChildren(ctx, removal, cause, log)`, false},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			file, err := parser.ParseFile(token.NewFileSet(), "", "package p; func f() {"+c.code+"}", 0)
			require.NoError(t, err)
			assert.Equal(t, c.want, len(deleteSenders(file)) > 0)
		})
	}
}

// parseController parses package controllers and all of the module that it imports, at any depth, without their tests.
func parseController(t *testing.T) map[string]*ast.File {
	files := map[string]*ast.File{}
	queue := []string{"controllers"}
	seen := sets.New(queue...)
	for ; len(queue) > 0; queue = queue[1:] {
		names, err := filepath.Glob(filepath.Join(moduleRoot, queue[0], "*.go"))
		require.NoError(t, err)
		require.NotEmpty(t, names, queue[0])
		for _, name := range names {
			if strings.HasSuffix(name, "_test.go") {
				continue
			}
			file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.SkipObjectResolution)
			require.NoError(t, err)
			files[path.Join(queue[0], filepath.Base(name))] = file

			for _, imported := range file.Imports {
				folder, isOurs := strings.CutPrefix(strings.Trim(imported.Path.Value, `"`), modulePath)
				if isOurs && !seen.Has(folder) {
					seen.Insert(folder)
					queue = append(queue, folder)
				}
			}
		}
	}
	return files
}

// deleteSenders names the declarations of a file that may send a DELETE.
func deleteSenders(file *ast.File) []string {
	var senders []string
	for _, declaration := range file.Decls {
		if !sendsDelete(declaration) {
			continue
		}
		name := "a variable or a constant"
		if function, isFunction := declaration.(*ast.FuncDecl); isFunction {
			name = function.Name.Name
		}
		senders = append(senders, name)
	}
	return senders
}

// sendsDelete has no types to go by, so it suspects every Delete that it cannot tell from a request.
func sendsDelete(declaration ast.Decl) bool {
	harmless := sets.New[ast.Expr]()
	for node := range ast.Preorder(declaration) {
		switch node := node.(type) {
		case *ast.CallExpr:
			// A map, a set or a cache takes one key. A request takes a context and an object, or is built from nothing.
			if len(node.Args) == 1 && !node.Ellipsis.IsValid() {
				harmless.Insert(node.Fun)
			}
		case *ast.SelectorExpr:
			if isRequestName(node) && !harmless.Has(node) {
				return true
			}
		case *ast.BasicLit:
			if strings.Trim(node.Value, "\"`") == "DELETE" {
				return true
			}
		}
	}
	return false
}

func isRequestName(selector *ast.SelectorExpr) bool {
	switch selector.Sel.Name {
	case "DeleteAllOf", "DeleteCollection", "MethodDelete":
		return true
	case "Delete":
		qualifier, isIdentifier := selector.X.(*ast.Ident)
		return !isIdentifier || (qualifier.Name != "slices" && qualifier.Name != "guard")
	}
	return false
}
