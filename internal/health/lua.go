package health

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	lua "github.com/yuin/gopher-lua"
	"github.com/yuin/gopher-lua/parse"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
)

// All that is in this file runs in a worker process, since nothing here can bound a script's memory.

const (
	scriptTimeLimit = time.Second
	maxScriptString = 1 << 20
	maxMessage      = 1024
)

var errTimeLimit = fmt.Errorf("it ran longer than the limit of %s", scriptTimeLimit)

func compileLua(source string) (*lua.FunctionProto, error) {
	chunk, err := parse.Parse(strings.NewReader(source), "health.lua")
	if err != nil {
		return nil, err
	}
	return lua.Compile(chunk, "health.lua")
}

func runLua(compiled *lua.FunctionProto, openLibs bool, object map[string]any) (Status, error) {
	state := newSandbox(openLibs)
	defer state.Close()
	state.SetGlobal("obj", toLua(state, object))

	ctx, cancel := context.WithTimeout(context.Background(), scriptTimeLimit)
	defer cancel()
	state.SetContext(ctx)

	state.Push(state.NewFunctionFromProto(compiled))
	err := state.PCall(0, 1, nil)
	if ctx.Err() != nil {
		return Status{}, errTimeLimit
	}
	if err != nil {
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

	code := v1alpha1.HealthStatusCode(lua.LVAsString(table.RawGetString("status")))
	if code != "" && !slices.Contains(bestFirst, code) {
		return unknown(fmt.Sprintf("its health script returned the invalid status %.40q: return one of %s", code, bestFirst)), nil
	}
	message := lua.LVAsString(table.RawGetString("message"))
	return Status{Status: code, Message: truncate(message)}, nil
}

func truncate(message string) string { return fmt.Sprintf("%.*s", maxMessage, message) }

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

	// Of the os library, only the clock is left.
	clock := state.NewTable()
	for _, name := range []string{"time", "date", "difftime"} {
		clock.RawSetString(name, state.GetField(state.GetGlobal("os"), name))
	}
	state.SetGlobal("os", clock)

	state.SetGlobal("print", state.NewFunction(func(*lua.LState) int { return 0 }))
	state.SetGlobal("require", state.NewFunction(requireOpenLibrary))
	if openLibs {
		state.SetField(state.GetGlobal("string"), "rep", state.NewFunction(boundedRepeat))
	}
	return state
}

// requireOpenLibrary gives a library that is already open, and never reads a file.
func requireOpenLibrary(state *lua.LState) int {
	state.Push(state.GetGlobal(state.CheckString(1)))
	return 1
}

func boundedRepeat(state *lua.LState) int {
	text := state.CheckString(1)
	count := max(state.CheckInt(2), 0)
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
		// The keys go in sorted, so that a script that iterates gives the same message each time.
		for _, key := range slices.Sorted(maps.Keys(v)) {
			table.RawSetString(key, toLua(state, v[key]))
		}
		return table
	}
	return lua.LNil
}
