package settings

import (
	"cmp"
	"fmt"
	"maps"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// SecretData gives a Secret's keys as text, with stringData folded in as the API server would.
func SecretData(secret *corev1.Secret) map[string]string {
	data := map[string]string{}
	for key, value := range secret.Data {
		data[key] = string(value)
	}
	maps.Copy(data, secret.StringData)
	return data
}

// secretData is the result of SecretData.
type secretData map[string]string

// line reads a one-line value, without the newline that `echo | base64` adds.
func (d secretData) line(key string) string { return strings.TrimRight(d[key], "\r\n") }

// word reads a value in which no surrounding space can be meant.
func (d secretData) word(key string) string { return strings.TrimSpace(d[key]) }

// secretReader parses a Secret's keys, and collects the problems of all. No problem quotes a value.
type secretReader struct {
	data     secretData
	problems []error
}

func (r *secretReader) fail(key, problem string) {
	r.problems = append(r.problems, fmt.Errorf("key %s %s", key, problem))
}

func (r *secretReader) boolean(key string) bool {
	value, err := strconv.ParseBool(cmp.Or(r.data.word(key), "false"))
	if err != nil {
		r.fail(key, "must be true or false")
	}
	return value
}

func (r *secretReader) integer(key string) int64 {
	value, err := strconv.ParseInt(cmp.Or(r.data.word(key), "0"), 10, 64)
	if err != nil {
		r.fail(key, "must be a whole number")
	}
	return value
}
