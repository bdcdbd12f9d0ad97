package cloud

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

const (
	// eksTokenLife is fixed by EKS, whatever the signed request says.
	eksTokenLife = 15 * time.Minute
	// globalRegion is where STS answers for a caller that names no region.
	globalRegion = "us-east-1"
)

// AWSIdentity is the process's own credentials, or a role that they assume. Every field may be empty.
type AWSIdentity struct{ Region, Profile, Role string }

// Load reads the environment and AWS's files. The credentials are fetched when they are first used.
func (id AWSIdentity) Load(ctx context.Context) (aws.Config, error) { return id.load(ctx, "") }

func (id AWSIdentity) load(ctx context.Context, defaultRegion string) (aws.Config, error) {
	loaded, err := config.LoadDefaultConfig(ctx,
		config.WithRegion(id.Region), config.WithDefaultRegion(defaultRegion), config.WithSharedConfigProfile(id.Profile))
	if err != nil {
		return aws.Config{}, err
	}
	if id.Role != "" {
		loaded.Credentials = aws.NewCredentialsCache(stscreds.NewAssumeRoleProvider(sts.NewFromConfig(loaded), id.Role))
	}
	return loaded, nil
}

// EKSToken is a signed request to STS, which the cluster sends on to learn who signed it.
func (id AWSIdentity) EKSToken(ctx context.Context, cluster string) (*Token, error) {
	loaded, err := id.load(ctx, globalRegion)
	if err != nil {
		return nil, err
	}
	credentials, err := AWSCredentials(ctx, loaded)
	if err != nil {
		return nil, err
	}

	client := sts.NewFromConfig(loaded, sts.WithAPIOptions(
		smithyhttp.SetHeaderValue("X-K8s-Aws-Id", cluster),
		smithyhttp.SetHeaderValue("X-Amz-Expires", "60"),
	))
	signed, err := sts.NewPresignClient(client).PresignGetCallerIdentity(ctx, &sts.GetCallerIdentityInput{})
	if err != nil {
		return nil, err
	}

	expiry := time.Now().Add(eksTokenLife)
	if credentials.CanExpire && credentials.Expires.Before(expiry) {
		expiry = credentials.Expires
	}
	return &Token{AccessToken: "k8s-aws-v1." + base64.RawURLEncoding.EncodeToString([]byte(signed.URL)), Expiry: expiry}, nil
}

// AWSCredentials fails in words that stay the same from one attempt to the next.
func AWSCredentials(ctx context.Context, loaded aws.Config) (aws.Credentials, error) {
	credentials, err := loaded.Credentials.Retrieve(ctx)
	if refused, isRefusal := errors.AsType[smithy.APIError](err); isRefusal {
		return aws.Credentials{}, fmt.Errorf("AWS refused the login with %s: check the role, and whom it trusts", refused.ErrorCode())
	}
	if err != nil {
		return aws.Credentials{}, fmt.Errorf("there are no AWS credentials: give the controller's ServiceAccount a role: %w", err)
	}
	return credentials, nil
}
