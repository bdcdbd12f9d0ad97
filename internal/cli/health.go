package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kjson "sigs.k8s.io/json"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/health"
	"github.com/flotilla-cd/flotilla/internal/manifests/tool"
	"github.com/flotilla-cd/flotilla/internal/resource"
	"github.com/flotilla-cd/flotilla/internal/settings"
	"github.com/flotilla-cd/flotilla/internal/source"
)

// healthRun is one run of flotilla health. It reads files and reports problems as a preview does.
type healthRun struct {
	preview
	healthChecks string
}

// objectInFile keeps the name of the file for the messages about an object.
type objectInFile struct {
	*unstructured.Unstructured
	file string
}

func (o objectInFile) String() string {
	return fmt.Sprintf("%s: %s %s", o.file, o.GetKind(), cmp.Or(o.GetName(), "with no name"))
}

// objectHealth is one line of the output.
type objectHealth struct {
	Group     string                    `json:"group"`
	Kind      string                    `json:"kind"`
	Namespace string                    `json:"namespace"`
	Name      string                    `json:"name"`
	Status    v1alpha1.HealthStatusCode `json:"status"`
	Message   string                    `json:"message"`

	rule health.Rule
	// hint is for the table alone.
	hint string
}

func healthCommand() *cobra.Command {
	r := &healthRun{}
	r.command = &cobra.Command{
		Use:   "health FILE...",
		Short: "Print the health of the objects in files, and the rule that decides it, with no cluster",
		Long: "Print the health of the objects in files, and the rule that decides it, with no cluster.\n" +
			"The file - is standard input. An argocd-cm among the files supplies Lua checks,\n" +
			"and a CRD among them tells whether its kind reports status.",
		Example: "  kubectl get rollouts,certificates -o yaml | flotilla health -\n  flotilla health widget.yaml argocd-cm.yaml -o json",
		RunE:    r.run,
	}

	r.fetch = source.DefaultLimits()
	flags := r.command.Flags()
	flags.StringVarP(&r.format, "output", "o", "table", "table or json")
	flags.StringVar(&r.healthChecks, "health-checks", "", "a folder of Lua health checks, laid out as <group>/<Kind>/health.lua")
	flags.Var(size{bytes: &r.fetch.FileBytes, least: 1}, "max-file-size", "size limit of one file")
	return r.command
}

func (r *healthRun) run(_ *cobra.Command, names []string) error {
	if len(names) == 0 {
		return errors.New("no file is given: name one, or - for standard input")
	}
	if err := checkFormat(r.format, "table", "json"); err != nil {
		return err
	}

	var objects []objectInFile
	for _, name := range names {
		objects = append(objects, r.readObjects(name)...)
	}
	checker, err := r.newChecker(objects)
	if err != nil {
		return err
	}

	results := r.checkAll(checker, objects)
	err = r.printHealth(results)
	if err != nil {
		return err
	}
	if r.failures > 0 {
		return incompleteOutput(r.failures)
	}
	return nil
}

// readObjects reports what it cannot read, and gives the rest.
func (r *healthRun) readObjects(name string) []objectInFile {
	text, err := r.readText(name)
	cause, isPathError := errors.AsType[*fs.PathError](err)
	if isPathError {
		err = fmt.Errorf("cannot read %s: %w: name a YAML or JSON file, or - for standard input", name, cause.Err)
	}
	if err != nil {
		r.fail("", err)
		return nil
	}

	if name == standardInput {
		name = "standard input"
	}
	documents, err := tool.ParseObjects(name, text)
	if err != nil {
		r.fail("", err)
	}

	var objects []objectInFile
	for _, document := range documents {
		object := objectInFile{Unstructured: &unstructured.Unstructured{}, file: name}
		err := kjson.UnmarshalCaseSensitivePreserveInts(document.JSON, &object.Object)
		if err != nil {
			r.fail(name, err)
			continue
		}
		if object.GroupVersionKind().Version == "" {
			r.fail(object.String(), errors.New("its apiVersion is missing or malformed: give one such as apps/v1"))
			continue
		}
		objects = append(objects, object)
	}
	return objects
}

func (r *healthRun) newChecker(objects []objectInFile) (*health.Checker, error) {
	configured, err := configuredScripts(objects)
	if err != nil {
		return nil, err
	}
	fromFolder, err := loadHealthChecks(r.healthChecks)
	return health.NewChecker(configured, fromFolder), err
}

// loadHealthChecks takes the flag --health-checks, which may be empty.
func loadHealthChecks(folder string) (map[string]settings.HealthScript, error) {
	if folder == "" {
		return nil, nil
	}
	scripts, err := health.LoadScripts(os.DirFS(folder))
	if err != nil {
		return nil, fmt.Errorf("--health-checks is %q, but %w: name the folder that holds the groups' folders", folder, err)
	}
	return scripts, nil
}

// configuredScripts gives the Lua checks of the last argocd-cm among the objects.
func configuredScripts(objects []objectInFile) (map[string]settings.HealthScript, error) {
	var scripts map[string]settings.HealthScript
	for _, object := range objects {
		if object.GetAPIVersion() != "v1" || object.GetKind() != "ConfigMap" || object.GetName() != "argocd-cm" {
			continue
		}
		data, _, err := unstructured.NestedNullCoercingStringMap(object.Object, "data")
		if err != nil {
			return nil, fmt.Errorf("%s: %w: quote each value under data", object, err)
		}

		configMap := corev1.ConfigMap{Data: data}
		configMap.Name = object.GetName()
		config := settings.New(defaultControlPlane, []corev1.ConfigMap{configMap}, nil).Config
		if config.Err != nil {
			return nil, fmt.Errorf("%s: %w", object.file, config.Err)
		}
		scripts = config.Resources.HealthScripts
	}
	return scripts, nil
}

// definitionsByKind finds the CRDs among the objects.
func definitionsByKind(objects []objectInFile) map[schema.GroupKind]*unstructured.Unstructured {
	crds := map[schema.GroupKind]*unstructured.Unstructured{}
	for _, object := range objects {
		if object.GroupVersionKind().GroupKind() != resource.CRD {
			continue
		}
		group, _, _ := unstructured.NestedString(object.Object, "spec", "group")
		kind, _, _ := unstructured.NestedString(object.Object, "spec", "names", "kind")
		crds[schema.GroupKind{Group: group, Kind: kind}] = object.Unstructured
	}
	return crds
}

func (r *healthRun) checkAll(checker *health.Checker, objects []objectInFile) []objectHealth {
	crds := definitionsByKind(objects)
	var results []objectHealth
	for _, object := range objects {
		kind := object.GroupVersionKind().GroupKind()
		assessment, err := checker.Check(r.command.Context(), object.Unstructured, crds[kind])
		if err != nil {
			r.fail(object.String(), err)
		}

		result := objectHealth{
			Group:     kind.Group,
			Kind:      kind.Kind,
			Namespace: object.GetNamespace(),
			Name:      object.GetName(),
			Status:    assessment.Health.Status,
			Message:   assessment.Health.Message,
			rule:      assessment.Rule,
		}
		if assessment.Silent && result.Status == "" && crds[kind] == nil {
			result.hint = "no status yet: add its CRD to the files, to tell whether one is expected"
		}
		results = append(results, result)
	}
	return results
}

func (r *healthRun) printHealth(results []objectHealth) error {
	if r.format == "json" {
		return printData(r.command, r.format, emptyIfNil(results))
	}
	if len(results) == 0 {
		if r.failures == 0 {
			r.warn("health", "the files hold no object")
		}
		return nil
	}

	table := newTable(r.command)
	table.row("KIND", "NAMESPACE", "NAME", "HEALTH", "RULE", "MESSAGE")
	for _, result := range results {
		kind := schema.GroupKind{Group: result.Group, Kind: result.Kind}
		// An operator's message may span lines.
		message := strings.Join(strings.Fields(cmp.Or(result.Message, result.hint)), " ")
		table.row(kind.String(), cmp.Or(result.Namespace, "-"), cmp.Or(result.Name, "-"),
			cmp.Or(string(result.Status), "-"), string(result.rule), message)
	}
	return table.Flush()
}
