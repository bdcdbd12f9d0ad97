package diff

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func redactorOf(t *testing.T, fields string) *Redactor {
	redactor := NewRedactor()
	redactor.AddObject(object(t, "apiVersion: v1\nkind: Secret\n"+fields))
	return redactor
}

func TestRedactorText(t *testing.T) {
	tests := []struct{ fields, text, want string }{
		{"stringData: {password: {hunter2}}", `.stringData.password: got {"hunter2":nil}`, `.stringData.password: got {"***":nil}`},
		{"stringdata: {password: hunter2}", `{"stringdata":{"password":"hunter2"}}`, `{"stringdata":{"password":"***"}}`},
		{"Data: {password: aHVudGVyMg==}", "aHVudGVyMg== is hunter2", "*** is ***"},
		{"data: {pin: 12345678.5}", "1.23456785e+07 or 12345678.5", "*** or ***"},
		{"data: {password: not base64!}", `Invalid value: "not base64!"`, `Invalid value: "***"`},
		{"stringData: {'password=hunter2': ''}", "data[password=hunter2]: Invalid value", "data[***]: Invalid value"},
		{`stringData: {file: "{\n first line\n second line\n}"}`, "{got second line}", "{got ***}"},
		{"stringData: {a: abcdefgh12, b: gh12345678}", "abcdefgh12345678", "***"},
		{"stringData: {user: admin}", "admin is no administrator", "*** is no administrator"},
		{"metadata: {name: login}\ntype: Opaque\nimmutable: true", "login Opaque true", "login Opaque true"},
	}
	for _, test := range tests {
		assert.Equal(t, test.want, redactorOf(t, test.fields).Text(test.text), test.fields)
	}
}

func TestRedactorWith(t *testing.T) {
	var none *Redactor
	earlier := redactorOf(t, "stringData: {key: old-value}")
	current := redactorOf(t, "stringData: {key: new-value}")

	both := current.With(nil, earlier)
	assert.Equal(t, "*** ***", both.Text("old-value new-value"))
	assert.Equal(t, "old-value ***", current.Text("old-value new-value"), "the receiver is left alone")
	assert.Equal(t, "*** new-value", earlier.Text("old-value new-value"), "the argument is left alone")

	assert.Nil(t, none.With(nil))
	assert.Same(t, current, none.With(nil, current))
	assert.Same(t, both, both.With(earlier, current, NewRedactor()))
}
