package health

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	lua "github.com/yuin/gopher-lua"
	"github.com/yuin/gopher-lua/parse"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/settings"
)

const (
	scriptTimeLimit = time.Second
	maxScriptString = 1 << 20
	maxMessage      = 1024
)

// LoadScripts reads scripts laid out as <group>/<Kind>/health.lua. As in Argo
// CD's own collection, an underscore in a folder's name is a wildcard.
func LoadScripts(folder fs.FS) (map[string]settings.HealthScript, error) {
	files, err := fs.Glob(folder, "*/*/health.lua")
	if err != nil || len(files) == 0 {
		return nil, cmp.Or(err, errors.New("it holds no <group>/<Kind>/health.lua"))
	}
	scripts := map[string]settings.HealthScript{}
	for _, file := range files {
		source, err := fs.ReadFile(folder, file)
		if err != nil {
			return nil, err
		}
		scripts[strings.ReplaceAll(path.Dir(file), "_", "*")] = settings.HealthScript{Source: string(source), UseOpenLibs: true}
	}
	return scripts, nil
}

type script struct {
	pattern  string
	openLibs bool
	compile  func() (*lua.FunctionProto, error)
}

// newScripts puts exact names before wildcards.
func newScripts(sources map[string]settings.HealthScript) []*script {
	var scripts []*script
	for _, pattern := range slices.Sorted(maps.Keys(sources)) {
		source := sources[pattern]
		compile := sync.OnceValues(func() (*lua.FunctionProto, error) {
			chunk, err := parse.Parse(strings.NewReader(source.Source), "health.lua")
			if err != nil {
				return nil, err
			}
			return lua.Compile(chunk, "health.lua")
		})
		scripts = append(scripts, &script{pattern: pattern, openLibs: source.UseOpenLibs, compile: compile})
	}
	slices.SortStableFunc(scripts, func(a, b *script) int { return strings.Count(a.pattern, "*") - strings.Count(b.pattern, "*") })
	return scripts
}

func (s *script) run(object map[string]any) (Status, error) {
	compiled, err := s.compile()
	if err != nil {
		return Status{}, err
	}
	state := newSandbox(s.openLibs)
	defer state.Close()
	ctx, cancel := context.WithTimeout(context.Background(), scriptTimeLimit)
	defer cancel()
	state.SetContext(ctx)
	state.SetGlobal("obj", toLua(state, object))
	state.Push(state.NewFunctionFromProto(compiled))
	if err := state.PCall(0, 1, nil); ctx.Err() != nil {
		return Status{}, fmt.Errorf("it ran longer than the limit of %s", scriptTimeLimit)
	} else if err != nil {
		message, _, _ := strings.Cut(err.Error(), "\nstack traceback")
		return Status{}, errors.New(message)
	}
	return readResult(state.Get(-1))
}

func readResult(value lua.LValue) (Status, error) {
	if value == lua.LNil {
		return Status{}, nil
	}
	table, isTable := value.(*lua.LTable)
	if !isTable {
		return Status{}, fmt.Errorf("it returned a %s, not a table with a status", value.Type())
	}
	code, message := lua.LVAsString(table.RawGetString("status")), lua.LVAsString(table.RawGetString("message"))
	if code != "" && !slices.Contains(bestFirst, v1alpha1.HealthStatusCode(code)) {
		return Status{Status: v1alpha1.HealthUnknown, Message: fmt.Sprintf("its health script returned the invalid status %.40q", code)}, nil
	}
	return Status{Status: v1alpha1.HealthStatusCode(code), Message: fmt.Sprintf("%.*s", maxMessage, message)}, nil
}

// newSandbox offers no way to reach files, processes or the environment, even with open libraries.
func newSandbox(openLibs bool) *lua.LState {
	state := lua.NewState(lua.Options{SkipOpenLibs: true, RegistrySize: 256, RegistryMaxSize: 1 << 16, MinimizeStackMemory: true})
	libraries := []lua.LGFunction{lua.OpenBase, lua.OpenTable, lua.OpenOs}
	if openLibs {
		libraries = append(libraries, lua.OpenString, lua.OpenMath)
	}
	for _, open := range libraries {
		state.Push(state.NewFunction(open))
		state.Call(0, 0)
	}
	for _, name := range []string{"dofile", "loadfile", "module", "collectgarbage", "_printregs"} {
		state.SetGlobal(name, lua.LNil)
	}
	clock := state.NewTable()
	for _, name := range []string{"time", "date", "difftime"} {
		clock.RawSetString(name, state.GetField(state.GetGlobal("os"), name))
	}
	state.SetGlobal("os", clock)
	state.SetGlobal("print", state.NewFunction(func(*lua.LState) int { return 0 }))
	state.SetGlobal("require", state.NewFunction(func(l *lua.LState) int {
		l.Push(l.GetGlobal(l.CheckString(1)))
		return 1
	}))
	if openLibs {
		state.SetField(state.GetGlobal("string"), "rep", state.NewFunction(boundedRepeat))
	}
	return state
}

func boundedRepeat(state *lua.LState) int {
	text, count := state.CheckString(1), max(state.CheckInt(2), 0)
	if count > maxScriptString/max(len(text), 1) {
		state.RaiseError("string.rep exceeds the limit of %d bytes", maxScriptString)
	}
	state.Push(lua.LString(strings.Repeat(text, count)))
	return 1
}

func toLua(state *lua.LState, value any) lua.LValue {
	switch v := value.(type) {
	case string:
		return lua.LString(v)
	case bool:
		return lua.LBool(v)
	case int64:
		return lua.LNumber(v)
	case float64:
		return lua.LNumber(v)
	case []any:
		table := state.CreateTable(len(v), 0)
		for _, item := range v {
			table.Append(toLua(state, item))
		}
		return table
	case map[string]any:
		table := state.CreateTable(0, len(v))
		// In order, so that a script that iterates gives the same message each time.
		for _, key := range slices.Sorted(maps.Keys(v)) {
			table.RawSetString(key, toLua(state, v[key]))
		}
		return table
	}
	return lua.LNil
}
