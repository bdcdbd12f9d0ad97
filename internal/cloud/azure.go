package cloud

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
)

const (
	// AzureDevOps is the resource that a token for Azure Repos is asked for.
	AzureDevOps = "499b84ac-1321-427f-aa17-267ca6975798"
	// aksServer is the application that every managed AKS cluster trusts.
	aksServer = "6dae42f8-4368-4678-94ff-3960e28e3630"

	azurePublicAuthority = "https://login.microsoftonline.com"
	azureMetadataService = "http://169.254.169.254"
)

// AzureClient is an application or a managed identity, and its proof. With no proof it asks the node's metadata service.
type AzureClient struct {
	// Authority is empty for the public cloud.
	Authority, Tenant, ID string

	Secret                               string
	FederatedTokenFile                   string
	CertificateFile, CertificatePassword string
}

// OwnAzureClient is the process's identity: a service principal in its environment, else its workload identity, else its node's.
func OwnAzureClient() AzureClient {
	return AzureClient{
		Authority:           os.Getenv("AZURE_AUTHORITY_HOST"),
		Tenant:              os.Getenv("AZURE_TENANT_ID"),
		ID:                  firstSet("AZURE_CLIENT_ID", "AAD_SERVICE_PRINCIPAL_CLIENT_ID"),
		Secret:              firstSet("AZURE_CLIENT_SECRET", "AAD_SERVICE_PRINCIPAL_CLIENT_SECRET"),
		FederatedTokenFile:  os.Getenv("AZURE_FEDERATED_TOKEN_FILE"),
		CertificateFile:     firstSet("AZURE_CLIENT_CERTIFICATE_PATH", "AAD_SERVICE_PRINCIPAL_CLIENT_CERTIFICATE"),
		CertificatePassword: firstSet("AZURE_CLIENT_CERTIFICATE_PASSWORD", "AAD_SERVICE_PRINCIPAL_CLIENT_CERTIFICATE_PASSWORD"),
	}
}

func firstSet(variables ...string) string {
	for _, name := range variables {
		if value := os.Getenv(name); value != "" {
			return value
		}
	}
	return ""
}

// AKSToken logs in as the variables of kubelogin say.
func AKSToken(ctx context.Context) (*Token, error) {
	own := OwnAzureClient()
	authority, err := authorityOf(os.Getenv("AAD_ENVIRONMENT_NAME"))
	if err != nil {
		return nil, err
	}
	own.Authority = cmp.Or(own.Authority, authority)

	client := AzureClient{Authority: own.Authority, Tenant: own.Tenant, ID: own.ID}
	switch method := cmp.Or(os.Getenv("AAD_LOGIN_METHOD"), "workloadidentity"); method {
	case "workloadidentity":
		if own.FederatedTokenFile == "" {
			return nil, errors.New("AZURE_FEDERATED_TOKEN_FILE is not set: label the controller's pod azure.workload.identity/use=true")
		}
		client.FederatedTokenFile = own.FederatedTokenFile
	case "spn":
		if own.Secret == "" && own.CertificateFile == "" {
			return nil, errors.New("the login method spn needs AZURE_CLIENT_SECRET or AZURE_CLIENT_CERTIFICATE_PATH")
		}
		client = own
	case "msi":
	default:
		return nil, fmt.Errorf("AAD_LOGIN_METHOD is %q: use workloadidentity, spn or msi", method)
	}
	return client.Token(ctx, nil, cmp.Or(os.Getenv("AAD_SERVER_APPLICATION_ID"), aksServer))
}

func authorityOf(environment string) (string, error) {
	switch strings.ToLower(environment) {
	case "", "azurecloud", "azurepubliccloud":
		return azurePublicAuthority, nil
	case "azureusgovernment", "azureusgovernmentcloud":
		return "https://login.microsoftonline.us", nil
	case "azurechinacloud":
		return "https://login.chinacloudapi.cn", nil
	}
	return "", fmt.Errorf("AAD_ENVIRONMENT_NAME is %q: use AzurePublicCloud, AzureUSGovernmentCloud or AzureChinaCloud", environment)
}

// Token logs in for a resource. A nil transport is the default one.
func (c AzureClient) Token(ctx context.Context, transport http.RoundTripper, resource string) (*Token, error) {
	if c.Secret == "" && c.CertificateFile == "" && c.FederatedTokenFile == "" {
		return c.managedIdentityToken(ctx, resource)
	}
	if c.Tenant == "" || c.ID == "" {
		return nil, errors.New("the tenant or the client is not known: set AZURE_TENANT_ID and AZURE_CLIENT_ID")
	}

	authority := strings.TrimRight(cmp.Or(c.Authority, azurePublicAuthority), "/")
	login := clientcredentials.Config{
		ClientID:     c.ID,
		ClientSecret: c.Secret,
		TokenURL:     authority + "/" + url.PathEscape(c.Tenant) + "/oauth2/v2.0/token",
		Scopes:       []string{strings.TrimRight(resource, "/") + "/.default"},
		AuthStyle:    oauth2.AuthStyleInParams,
	}
	if c.Secret == "" {
		assertion, err := c.assertion(login.TokenURL)
		if err != nil {
			return nil, err
		}
		login.EndpointParams = url.Values{
			"client_assertion_type": {"urn:ietf:params:oauth:client-assertion-type:jwt-bearer"},
			"client_assertion":      {assertion},
		}
	}
	token, err := login.Token(withClient(ctx, transport))
	return token, explainOAuth(err)
}

// assertion reads its file each time, because the kubelet replaces it.
func (c AzureClient) assertion(audience string) (string, error) {
	if c.CertificateFile != "" {
		return c.certificateAssertion(audience)
	}
	token, err := os.ReadFile(c.FederatedTokenFile)
	return strings.TrimSpace(string(token)), err
}

func (c AzureClient) managedIdentityToken(ctx context.Context, resource string) (*Token, error) {
	query := url.Values{"api-version": {"2018-02-01"}, "resource": {resource}}
	if c.ID != "" {
		query.Set("client_id", c.ID)
	}
	service := strings.TrimRight(cmp.Or(os.Getenv("AZURE_POD_IDENTITY_AUTHORITY_HOST"), azureMetadataService), "/")
	//nolint:gosec // The address comes from the pod's own environment.
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, service+"/metadata/identity/oauth2/token?"+query.Encode(), nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Metadata", "true")

	var reply struct {
		AccessToken string      `json:"access_token"`
		ExpiresOn   json.Number `json:"expires_on"`
	}
	// The metadata service is on the node, where no proxy leads.
	if err := requestJSON(newClient(&http.Transport{DisableKeepAlives: true}), request, &reply); err != nil {
		return nil, fmt.Errorf("there is no workload identity, and the node's managed identity gave no token: %w", err)
	}
	expiry, err := reply.ExpiresOn.Int64()
	if err != nil || reply.AccessToken == "" {
		return nil, errors.New("the node's metadata service answered with no token")
	}
	return &Token{AccessToken: reply.AccessToken, Expiry: time.Unix(expiry, 0)}, nil
}

func requestJSON(client *http.Client, request *http.Request, into any) error {
	response, err := client.Do(request) //nolint:gosec // The address comes from the pod's own environment.
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxReplyBytes))
	switch {
	case err != nil:
		return err
	case response.StatusCode != http.StatusOK:
		return refusal(response.StatusCode, body)
	case json.Unmarshal(body, into) != nil:
		return errors.New("the login's reply is malformed")
	}
	return nil
}
