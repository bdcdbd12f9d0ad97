package live

import (
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"
)

// client-go wraps its transport differently for each of these, and a new layer could hide it from enablePings.
func TestPingsAreEnabledHoweverTheServerIsTrusted(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	server.EnableHTTP2 = true
	server.StartTLS()
	defer server.Close()

	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	file := filepath.Join(t.TempDir(), "ca.crt")
	require.NoError(t, os.WriteFile(file, authority, 0o600))

	for name, trust := range map[string]rest.TLSClientConfig{
		"by a file, as in a Pod": {CAFile: file},
		"by data in a Secret":    {CAData: authority},
		"blindly":                {Insecure: true},
	} {
		c, err := clientFor(server.URL, &rest.Config{Host: server.URL, TLSClientConfig: trust})
		require.NoError(t, err, name)
		require.NoError(t, c.rest.Get().Do(t.Context()).Error(), name)
		assert.True(t, c.transport.pinged.Load(), name)
	}
}
