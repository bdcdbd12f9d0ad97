package cloud

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"
)

const (
	// AzureRegistryUser goes with the password that RegistryPassword gives.
	AzureRegistryUser = "00000000-0000-0000-0000-000000000000"
	// registryPasswordLife is a third of what Azure gives.
	registryPasswordLife = time.Hour
)

// RegistryPassword trades the client's token for a password of an Azure Container Registry.
// It asks the registry's own host, so that no reply can direct the token elsewhere.
func (c AzureClient) RegistryPassword(ctx context.Context, transport http.RoundTripper, host string) (*Token, error) {
	resource := cmp.Or(os.Getenv("AZURE_ARM_TOKEN_RESOURCE"), "https://management.core.windows.net")
	token, err := c.Token(ctx, transport, resource)
	if err != nil {
		return nil, err
	}

	form := url.Values{"grant_type": {"access_token"}, "service": {host}, "access_token": {token.AccessToken}}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "https://"+host+"/oauth2/exchange", strings.NewReader(form.Encode()))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")

	var reply struct {
		RefreshToken string `json:"refresh_token"`
	}
	if err := requestJSON(newClient(transport), request, &reply); err != nil {
		return nil, err
	}
	if reply.RefreshToken == "" {
		return nil, errors.New("the registry answered the login with no token")
	}
	return &Token{AccessToken: reply.RefreshToken, Expiry: time.Now().Add(registryPasswordLife)}, nil
}
