package live

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestRequestsAreClassedWithoutNames(t *testing.T) {
	for line, want := range map[string]RequestClass{
		"GET /version":                                  {Verb: "Get"},
		"GET /apis/apps/v1":                             {Verb: "Get"},
		"GET /api/v1/namespaces":                        {Verb: "List", Resource: "namespaces"},
		"GET /api/v1/namespaces/shop":                   {Verb: "Get", Resource: "namespaces"},
		"GET /api/v1/namespaces/shop/secrets":           {Verb: "List", Resource: "secrets"},
		"GET /apis/batch/v1/jobs?watch=true":            {Verb: "Watch", Resource: "jobs"},
		"POST /apis/batch/v1/namespaces/api/jobs":       {Verb: "Create", Resource: "jobs"},
		"DELETE /k8s/clusters/c-1/api/v1/nodes/a":       {Verb: "Delete", Resource: "nodes"},
		"PATCH /api/v1/namespaces/a/pods/b?dryRun=All":  {Verb: "Patch", Resource: "pods", DryRun: true},
		"PUT /apis/example.com/v1/namespaces/a/toys/v1": {Verb: "Update", Resource: "toys"},
	} {
		method, target, _ := strings.Cut(line, " ")
		request := httptest.NewRequest(method, target, nil)
		assert.Equal(t, want, classOf(request, nil), line)
		assert.Equal(t, http.StatusConflict, classOf(request, &http.Response{StatusCode: http.StatusConflict}).Code, line)
	}
}
