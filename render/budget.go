package render

import (
	"reflect"
	"slices"
	"strings"
	"text/template"
	"time"
)

const (
	maxTemplateTime = 5 * time.Second
	maxSetTime      = 30 * time.Second
	maxValueBytes   = 4 << 20
	maxValueDepth   = 200
	// maxWorkBytes bounds what one template's calls return in all, and so what it can hold.
	maxWorkBytes = 256 << 20
	maxSequence  = 200_000

	checkFunction = "flotillaBudget"
)

type limitError string

func (e limitError) Error() string { return string(e) }

const (
	errTooSlow limitError = "exceeds the time limit of 5s for one template, or 30s for a set: " +
		"look for a loop with no end"
	errTooLarge limitError = "exceeds the size limit of 4 MiB and 200 levels for one value, or 256 MiB for all: " +
		"look for a loop with no end"
	errLongSequence limitError = "exceeds the limit of 200,000 numbers in a sequence"
)

// budget is what the running template, and the set, have used.
type budget struct {
	spent    time.Duration
	deadline time.Time
	work     int
	output   strings.Builder

	// keepsJSONWhole is set by ForMessages, and the rest is for that.
	keepsJSONWhole bool
	position       jsonPosition
	// lastQuotedJoin is a list that the template has joined with quotes, on purpose, into several JSON strings.
	lastQuotedJoin string
}

func (b *budget) run(t *template.Template, row Row) (string, error) {
	started := time.Now()
	b.deadline = started.Add(min(maxTemplateTime, maxSetTime-b.spent))
	b.work = 0
	b.output.Reset()
	b.position = atStart

	err := t.Execute(b, row)
	b.spent += time.Since(started)
	return b.output.String(), err
}

// Write takes the template's output.
func (b *budget) Write(data []byte) (int, error) {
	if b.output.Len()+len(data) > maxValueBytes {
		return 0, errTooLarge
	}
	if b.keepsJSONWhole {
		b.position = b.position.after(data)
	}
	return b.output.Write(data)
}

// check is what instrument calls. It passes its value on.
func (b *budget) check(value any) (any, error) {
	if time.Now().After(b.deadline) {
		return nil, errTooSlow
	}
	if sizeOf(reflect.ValueOf(value), maxValueBytes, 0) > maxValueBytes {
		return nil, errTooLarge
	}
	return b.inJSONString(value), nil
}

// multiplying lists the functions whose result can be as large as the product of two arguments.
var multiplying = strings.Fields(`repeat indent nindent replace regexReplaceAll mustRegexReplaceAll regexReplaceAllLiteral
	mustRegexReplaceAllLiteral join wrapWith randAlpha randAlphaNum randAscii randNumeric randBytes`)

// guard charges each function's arguments and results. A panic in a function fails its template.
func (b *budget) guard(functions template.FuncMap) template.FuncMap {
	guarded := template.FuncMap{checkFunction: b.check}
	for name, function := range functions {
		inner := reflect.ValueOf(function)
		call := inner.Call
		if inner.Type().IsVariadic() {
			call = inner.CallSlice
		}

		guarded[name] = reflect.MakeFunc(inner.Type(), func(args []reflect.Value) []reflect.Value {
			if err := b.admit(name, args); err != nil {
				panic(err)
			}
			results := call(args)
			if name == "join" && strings.Contains(args[0].String(), `"`) {
				b.lastQuotedJoin = results[0].String()
			}
			b.work += sizeOf(results[0], maxValueBytes, 0)
			if b.work > maxWorkBytes {
				panic(errTooLarge)
			}
			return results
		}).Interface()
	}
	return guarded
}

// admit refuses a call whose result could be too large, since a function cannot be stopped once it runs.
func (b *budget) admit(name string, args []reflect.Value) error {
	if time.Now().After(b.deadline) {
		return errTooSlow
	}

	// A number counts with its value, as it may be a count, and anything else with its size.
	factors := []float64{1, 1}
	for _, arg := range args {
		size := sizeOf(arg, maxValueBytes, 0)
		if size > maxValueBytes {
			return errTooLarge
		}
		if arg.CanInt() {
			size = int(arg.Int())
		}
		factors = append(factors, float64(size))
	}
	slices.Sort(factors)
	largest := factors[len(factors)-1]
	secondLargest := factors[len(factors)-2]

	switch {
	case slices.Contains(multiplying, name) && largest*secondLargest > 16*maxValueBytes:
		return errTooLarge
	case strings.HasPrefix(name, "rand") && name != "randInt" && largest > maxSequence:
		return errTooLarge
	case name == "printf" && printfBound(args[0], args[1]) > 4*maxWorkBytes:
		return errTooLarge
	case name == "until" || name == "untilStep" || name == "seq":
		return admitSequence(name, args)
	}
	return nil
}

// printfBound is the most that printf can make: each verb may print all the operands, or pad to a megabyte.
func printfBound(format, operands reflect.Value) int {
	const maxPadding = 1 << 20
	verbs := strings.Count(format.String(), "%")
	return verbs * max(sizeOf(operands, maxValueBytes, 0), maxPadding)
}

func admitSequence(name string, args []reflect.Value) error {
	var numbers []int
	for _, arg := range args {
		if list, isList := arg.Interface().([]int); isList {
			numbers = append(numbers, list...)
		} else {
			numbers = append(numbers, int(arg.Int()))
		}
	}

	// A step that overflows would never end.
	if len(numbers) > 0 && (slices.Max(numbers) > 1<<60 || slices.Min(numbers) < -1<<60) {
		return errLongSequence
	}
	if sequenceLength(name, numbers) > maxSequence {
		return errLongSequence
	}
	return nil
}

// sequenceLength takes the arguments of until (last), untilStep (first, last, step) or seq ([first [step]] last).
func sequenceLength(name string, numbers []int) int {
	length := func(first, last, step int) int { return max(first-last, last-first) / max(step, -step, 1) }
	switch {
	case len(numbers) == 3 && name == "seq":
		return length(numbers[0], numbers[2], numbers[1])
	case len(numbers) == 3:
		return length(numbers[0], numbers[1], numbers[2])
	case len(numbers) == 2:
		return length(numbers[0], numbers[1], 1)
	case len(numbers) == 1:
		return length(0, numbers[0], 1)
	}
	return 0
}

// sizeOf estimates a value's size as text, and gives up once that is above limit.
// A value may hold itself, or the same part many times over.
func sizeOf(value reflect.Value, limit, depth int) int {
	if depth > maxValueDepth {
		return limit + 1
	}
	size := 8
	switch value.Kind() {
	case reflect.String:
		return value.Len()
	case reflect.Interface:
		return 1 + sizeOf(value.Elem(), limit, depth)
	case reflect.Slice:
		for i := 0; i < value.Len() && size <= limit; i++ {
			size += 1 + sizeOf(value.Index(i), limit-size, depth+1)
		}
	case reflect.Map:
		entries := value.MapRange()
		for size <= limit && entries.Next() {
			size += sizeOf(entries.Key(), limit, depth) + sizeOf(entries.Value(), limit-size, depth+1)
		}
	}
	return size
}
