package kubejson_test

import (
	"encoding/json"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clientjson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/randfill"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/kubejson"
)

func FuzzObjectEqualsClientGo(f *testing.F) {
	for _, seed := range []string{
		`{}`,
		` {"a": [1, -0, 1.0, 1e3, 9007199254740993, 9223372036854775808, 0.5], "b": null, "c": [], "d": [true, false, {}]}`,
		`{"k:{\"name\":\"web\"}": {"\u00e9\ud83d\ude00\ud83d": "\u003c\n"}}`,
		"{\"\xff\": \"\xff\"}",
		`{"a": 1, "a": 2}`,
		`{"a": {"fieldsV1": {"f:a": {"fieldsV1": 1}}}, "b": {"fieldsV1": {"f:a": {"fieldsV1": 1}}}, "fieldsV1": "text"}`,
	} {
		f.Add([]byte(seed))
	}
	sharing := &kubejson.Reader{SharesFieldSets: true}
	f.Fuzz(func(t *testing.T, data []byte) {
		var want map[string]any
		if clientjson.Unmarshal(data, &want) != nil || want == nil {
			t.Skip("client-go finds no object in it")
		}
		for _, decode := range []func([]byte) (map[string]any, error){kubejson.Object, sharing.Object} {
			got, err := decode(data)
			require.NoError(t, err)
			assert.Equal(t, want, got)
		}
	})
}

func TestObjectRefusesAllElse(t *testing.T) {
	tooDeep := strings.Repeat(`{"a":`, 20_000) + "1" + strings.Repeat("}", 20_000)
	for _, text := range []string{"", "null", "[]", "<html>", `{"a"`, `{"a": [1,`, `{"a": 1e999}`, `{1: 2}`, tooDeep} {
		_, err := kubejson.Object([]byte(text))
		assert.Error(t, err, "%.20s", text)
	}
}

func TestObjectsShareNothingUnlessAsked(t *testing.T) {
	data := []byte(`{"fieldsV1": {"f:spec": {}}}`)
	first, err := kubejson.Object(data)
	require.NoError(t, err)
	clear(first["fieldsV1"].(map[string]any))

	second, err := kubejson.Object(data)
	require.NoError(t, err)
	assert.Contains(t, second["fieldsV1"], "f:spec")
}

func TestApplicationEqualsClientGo(t *testing.T) {
	filler := randfill.NewWithSeed(1).NilChance(0.2).NumElements(0, 2).Funcs(
		func(raw *runtime.RawExtension, _ randfill.Continue) { raw.Raw = []byte(`{"a":[1,null]}`) },
		func(fields *metav1.FieldsV1, _ randfill.Continue) { *fields = metav1.FieldsV1{} },
	)
	for range 200 {
		var app, want, got v1alpha1.Application
		filler.Fill(&app)
		data, err := json.Marshal(&app)
		require.NoError(t, err)

		require.NoError(t, clientjson.Unmarshal(data, &want))
		require.NoError(t, kubejson.Unmarshal(data, &got))
		require.Equal(t, want, got)
	}
}

func TestHowAWatchEnds(t *testing.T) {
	errReset := errors.New("connection reset")
	for name, c := range map[string]struct {
		rest io.Reader
		want error
	}{
		"after an event":             {strings.NewReader("\n"), io.EOF},
		"within an event":            {strings.NewReader(`{"type": "ADDED", "object": {`), io.ErrUnexpectedEOF},
		"with a broken connection":   {io.MultiReader(strings.NewReader(`{"type"`), iotest.ErrReader(errReset)), errReset},
		"with a page from a proxy":   {strings.NewReader("<html>"), kubejson.ErrNotAnEvent},
		"with an event of no object": {strings.NewReader(`{"type": "ADDED"}`), kubejson.ErrNotAnEvent},
	} {
		t.Run(name, func(t *testing.T) {
			events := kubejson.NewEvents(io.MultiReader(strings.NewReader(`{"type": "DELETED", "object": {"a":1}}`), c.rest))
			event, err := events.Next()
			require.NoError(t, err)
			assert.Equal(t, watch.Deleted, event.Type)
			assert.JSONEq(t, `{"a":1}`, string(event.Object))

			_, err = events.Next()
			assert.Equal(t, c.want, err)
		})
	}
}

func TestListsAreReadItemByItem(t *testing.T) {
	// A custom resource's list has its items before its kind.
	const list = `{"apiVersion": "v1", "items": [{"a": 1}, {"b": [2]}], "kind": "List", "metadata": {"resourceVersion": "7", "continue": "next"}}`
	want := kubejson.ListHeader{Kind: "List", ListMeta: metav1.ListMeta{ResourceVersion: "7", Continue: "next"}}

	var items []string
	header, err := kubejson.EachItem(iotest.OneByteReader(strings.NewReader(list)), func(item []byte) error {
		items = append(items, string(item))
		return nil
	})
	require.NoError(t, err)
	assert.Equal(t, want, header)
	assert.Equal(t, []string{`{"a": 1}`, `{"b": [2]}`}, items)

	var objects []map[string]any
	header, err = new(kubejson.Reader).EachObject(strings.NewReader(list), func(object map[string]any) { objects = append(objects, object) })
	require.NoError(t, err)
	assert.Equal(t, want, header)
	assert.Equal(t, []map[string]any{{"a": int64(1)}, {"b": []any{int64(2)}}}, objects)
}

func TestAListThatBreaksOffIsNeverAShortOne(t *testing.T) {
	const list = `{"kind": "List", "metadata": {"resourceVersion": "7"}, "items": [{"a": 1}, {"b": 2}]}`
	ignore := func(map[string]any) {}
	lost := errors.New("connection lost")
	for length := range len(list) {
		_, err := new(kubejson.Reader).EachObject(strings.NewReader(list[:length]), ignore)
		require.ErrorIs(t, err, kubejson.ErrNotAList, list[:length])

		broken := io.MultiReader(strings.NewReader(list[:length]), iotest.ErrReader(lost))
		_, err = kubejson.EachItem(broken, func([]byte) error { return nil })
		require.ErrorIs(t, err, lost, list[:length])
	}
	for _, text := range []string{"<html>", "[]", "{}", `{"kind": "Status"}`, `{"items": {}}`, `{"items": [1]}`, `{"items": [{}, null]}`} {
		_, err := new(kubejson.Reader).EachObject(strings.NewReader(text), ignore)
		assert.ErrorIs(t, err, kubejson.ErrNotAList, text)
	}
}
