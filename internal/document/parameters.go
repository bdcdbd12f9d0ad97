package document

import (
	"math"
	"strconv"

	utiljson "k8s.io/apimachinery/pkg/util/json"
)

// wholeNumber acts as the float64 that templates written for Argo CD expect,
// but prints every digit where that would print an exponent.
type wholeNumber float64

func (n wholeNumber) String() string { return strconv.FormatFloat(float64(n), 'f', 0, 64) }

// Parameters decodes JSON into values for templates.
func Parameters(data []byte) (any, error) {
	var value any
	err := utiljson.Unmarshal(data, &value)
	return withFloats(value), err
}

func withFloats(value any) any {
	switch v := value.(type) {
	case int64:
		// A larger one would lose digits.
		if -1<<53 <= v && v <= 1<<53 {
			return withFloats(float64(v))
		}
	case float64:
		if math.Abs(v) >= 1e6 && v == math.Trunc(v) {
			return wholeNumber(v)
		}
	case []any:
		for i, item := range v {
			v[i] = withFloats(item)
		}
	case map[string]any:
		for key, item := range v {
			v[key] = withFloats(item)
		}
	}
	return value
}
