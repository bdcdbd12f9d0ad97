package cli

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clientauth "k8s.io/client-go/pkg/apis/clientauthentication/v1beta1"

	"github.com/flotilla-cd/flotilla/internal/cloud"
	"github.com/flotilla-cd/flotilla/internal/live"
)

func k8sAuthCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   live.AuthCommand,
		Short: "Print a token for an EKS, GKE or AKS cluster, as argocd-k8s-auth does",
	}
	command.AddCommand(
		eksAuthCommand(),
		tokenCommand("gcp", "Print a token for GKE, from Google's application default credentials", cloud.GKEToken),
		tokenCommand("azure", "Print a token for AKS, from the login that AAD_LOGIN_METHOD names", cloud.AKSToken),
	)
	return command
}

func eksAuthCommand() *cobra.Command {
	var identity cloud.AWSIdentity
	var cluster string
	command := tokenCommand("aws", "Print a token for EKS, from the usual AWS credentials", func(ctx context.Context) (*cloud.Token, error) {
		if cluster == "" {
			return nil, errors.New("name the cluster, with --cluster-name or awsAuthConfig.clusterName")
		}
		return identity.EKSToken(ctx, cluster)
	})
	flags := command.Flags()
	flags.StringVar(&cluster, "cluster-name", "", "the cluster's name in EKS")
	flags.StringVar(&identity.Role, "role-arn", "", "a role to assume first")
	flags.StringVar(&identity.Profile, "profile", "", "a profile in AWS's configuration files")
	return command
}

// tokenCommand prints in the form that a kubeconfig's exec takes.
func tokenCommand(name, summary string, logIn func(context.Context) (*cloud.Token, error)) *cobra.Command {
	return &cobra.Command{
		Use:   name,
		Short: summary,
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			token, err := logIn(command.Context())
			if err != nil {
				return err
			}
			return json.NewEncoder(command.OutOrStdout()).Encode(clientauth.ExecCredential{
				TypeMeta: metav1.TypeMeta{APIVersion: clientauth.SchemeGroupVersion.String(), Kind: "ExecCredential"},
				Status:   &clientauth.ExecCredentialStatus{Token: token.AccessToken, ExpirationTimestamp: new(metav1.NewTime(token.Expiry))},
			})
		},
	}
}
