package inspect

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"k8s.io/client-go/rest"
)

func TestAClusterThatIgnoresImpersonationIsNotUsed(t *testing.T) {
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview", "status": {"userInfo": {"username": "deployer"}}}`)
	}))
	defer proxy.Close()

	_, err := impersonating(t.Context(), &rest.Config{Host: proxy.URL}, rest.ImpersonationConfig{UserName: "sso:ann"})
	assert.ErrorContains(t, err, "ignores impersonation")
}
