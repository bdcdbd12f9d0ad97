package cli

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/desired"
	"github.com/flotilla-cd/flotilla/internal/source"
)

type createFlags struct {
	file         string
	appNamespace string
	project      string
	source       v1alpha1.ApplicationSource
	destination  v1alpha1.ApplicationDestination
	automated    bool
	automation   v1alpha1.SyncPolicyAutomated
	syncOptions  []string
	labels       map[string]string
}

func (a *appCommands) createCommand() *cobra.Command {
	var f createFlags
	command := &cobra.Command{
		Use:   "create [NAME]",
		Short: "Create an app from flags, or apps from a file",
		Example: "  flotilla app create web --repo https://git.example.com/org/repo.git --path apps/web --dest-namespace web --automated\n" +
			"  flotilla app create -f app.yaml --app-namespace team-a",
		Args: cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error { return a.create(command, args, &f) },
	}
	flags := command.Flags()
	flags.StringVarP(&f.file, "file", "f", "", "a file of Applications; - for standard input")
	flags.StringVarP(&f.appNamespace, "app-namespace", "N", "", "the namespace of the Application itself")
	flags.StringToStringVarP(&f.labels, "label", "l", nil, "a label of the Application, as key=value")
	flags.StringVar(&f.project, "project", v1alpha1.DefaultProject, "the AppProject")
	flags.StringVar(&f.source.RepoURL, "repo", "", "the repository's URL")
	flags.StringVar(&f.source.Path, "path", "", "the folder in the repository")
	flags.StringVar(&f.source.Chart, "helm-chart", "", "the chart in a chart repository")
	flags.StringVar(&f.source.TargetRevision, "revision", "", "the branch, tag, commit or chart version")
	flags.StringVar(&f.destination.Server, "dest-server", "", "the cluster's address; by default the local one")
	flags.StringVar(&f.destination.Name, "dest-name", "", "the cluster's name")
	flags.StringVar(&f.destination.Namespace, "dest-namespace", "", "the namespace to deploy to")
	flags.BoolVar(&f.automated, "automated", false, "sync each commit")
	flags.BoolVar(&f.automation.Prune, "auto-prune", false, "with --automated, delete what leaves git")
	flags.BoolVar(&f.automation.SelfHeal, "self-heal", false, "with --automated, undo edits in the cluster")
	flags.StringArrayVar(&f.syncOptions, "sync-option", nil, "a sync option, such as CreateNamespace=true")
	return command
}

func (a *appCommands) create(command *cobra.Command, args []string, f *createFlags) error {
	apps, err := f.applications(command)
	if err != nil {
		return err
	}
	givenName := ""
	if len(args) > 0 {
		if len(apps) > 1 {
			return fmt.Errorf("%s holds %d Applications, which cannot share one name: leave the name out", f.file, len(apps))
		}
		givenName = args[0]
	}

	var errs []error
	for _, app := range apps {
		name := a.parseName(cmp.Or(givenName, app.Name))
		app.Name = name.Name
		app.Namespace = cmp.Or(f.appNamespace, app.Namespace, name.Namespace)
		app.Labels = labels.Merge(app.Labels, f.labels)
		errs = append(errs, a.createOne(command, &app))
	}
	return errors.Join(errs...)
}

// applications are those in the file, or else the one that the flags describe.
func (f *createFlags) applications(command *cobra.Command) ([]v1alpha1.Application, error) {
	if f.file != "" {
		return readApps(command, f.file)
	}
	spec := v1alpha1.ApplicationSpec{
		Project:     f.project,
		Source:      &f.source,
		Destination: f.destination,
		SyncPolicy:  &v1alpha1.SyncPolicy{SyncOptions: f.syncOptions},
	}
	if f.automated {
		spec.SyncPolicy.Automated = &f.automation
	}
	if spec.Destination.Name == "" && spec.Destination.Server == "" {
		spec.Destination.Server = v1alpha1.InClusterServer
	}
	return []v1alpha1.Application{{Spec: spec}}, nil
}

func readApps(command *cobra.Command, file string) ([]v1alpha1.Application, error) {
	p := &preview{command: command, inputFlags: inputFlags{fetch: source.DefaultLimits()}}
	if err := p.readFile(file); err != nil {
		return nil, err
	}
	if p.failures > 0 || len(p.files.apps) == 0 {
		return nil, fmt.Errorf("%s must hold Applications, all of them valid", file)
	}
	return p.files.apps, nil
}

func (a *appCommands) createOne(command *cobra.Command, app *v1alpha1.Application) error {
	if app.Name == "" {
		return errors.New("give the app a name, or a file with -f")
	}
	if err := desired.Validate(app); err != nil {
		return fmt.Errorf("%s: %w", app.Name, err)
	}

	app.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(v1alpha1.KindApplication))
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(app)
	if err != nil {
		return err
	}
	// An Application has no status subresource, so the API server would store a status from the file.
	delete(content, "status")
	object := &unstructured.Unstructured{Object: content}
	_, err = a.client.Of(v1alpha1.KindApplication, app.Namespace).Create(command.Context(), object, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	return announce(command, types.NamespacedName{Namespace: app.Namespace, Name: app.Name}, "created")
}
