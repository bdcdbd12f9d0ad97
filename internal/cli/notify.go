package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/flotilla-cd/flotilla/api/argoproj/v1alpha1"
	flotilla "github.com/flotilla-cd/flotilla/api/flotilla/v1alpha1"
	"github.com/flotilla-cd/flotilla/internal/change"
	"github.com/flotilla-cd/flotilla/internal/inspect"
	"github.com/flotilla-cd/flotilla/internal/notify"
	"github.com/flotilla-cd/flotilla/internal/operate"
)

type notifyFlags struct {
	clusterFlags
	rendering           renderFlags
	trigger, to, format string
	controlPlane        string
	send                bool
}

func notifyCommand() *cobra.Command {
	var f notifyFlags
	test := &cobra.Command{
		Use:               "test [KIND/]NAME --trigger NAME",
		Short:             "Print what a trigger would send for an app, a set or a source, and to whom",
		Args:              cobra.ExactArgs(1),
		PreRunE:           f.connect,
		RunE:              f.run,
		ValidArgsFunction: f.completeNodeNames,
	}
	flags := test.Flags()
	f.bindNamespace(flags)
	f.rendering.bindRendering(flags)
	flags.StringVar(&f.trigger, "trigger", "", "the trigger, such as on-deployed")
	flags.StringVar(&f.to, "to", "", "a `SERVICE[:RECIPIENT]`, in place of the subscribers")
	flags.BoolVar(&f.send, "send", false, "also send it, from this machine, whether or not the condition holds")
	flags.StringVar(&f.controlPlane, "control-plane", "", "the controller's namespace; by default the one that the app's status names")
	flags.StringVarP(&f.format, "output", "o", "text", "text, yaml or json")

	command := &cobra.Command{Use: "notify", Short: "Work with notifications", Args: cobra.NoArgs}
	command.RunE = func(command *cobra.Command, _ []string) error { return command.Help() }
	command.AddCommand(test)
	return command
}

func (f *notifyFlags) run(command *cobra.Command, args []string) error {
	if err := checkFormat(f.format, "text", "yaml", "json"); err != nil {
		return err
	}
	if f.trigger == "" {
		return errors.New("name the trigger with --trigger, such as on-deployed")
	}
	subject, controlPlane, err := f.findSubject(command, args[0])
	if err != nil {
		return err
	}
	options, err := f.rendering.inspectOptions(controlPlane)
	if err != nil {
		return err
	}

	wanted := notify.Subscription{Trigger: f.trigger}
	wanted.Service, wanted.Recipient, _ = strings.Cut(f.to, ":")
	trials, warnings, tryErr := inspect.TryNotification(command.Context(), f.client, subject, wanted, options)
	printWarnings(command, warnings)
	errs := []error{tryErr}
	if isData(f.format) {
		errs = append(errs, printData(command, f.format, emptyIfNil(trials)))
	}
	for _, trial := range trials {
		if !isData(f.format) {
			printTrial(command.OutOrStdout(), trial)
		}
		if f.send {
			errs = append(errs, sendTrial(command, trial))
		}
	}
	return errors.Join(errs...)
}

// findSubject also gives the namespace of the controller that serves it.
func (f *notifyFlags) findSubject(command *cobra.Command, text string) (notify.Subject, string, error) {
	ctx := command.Context()
	parent, err := f.findParentNamed(ctx, text)
	if err != nil {
		return notify.Subject{}, "", err
	}
	if parent == nil {
		app, err := f.client.App(ctx, f.parseName(text))
		if err != nil {
			return notify.Subject{}, "", err
		}
		return notify.Subject{Kind: v1alpha1.KindApplication, Object: app}, cmp.Or(f.controlPlane, controlPlaneOf(app)), nil
	}

	subject := notify.Subject{Kind: parent.Kind}
	name := client.ObjectKey{Namespace: parent.Namespace, Name: parent.Name}
	if parent.Kind == flotilla.KindAppsSource {
		subject.Object, err = operate.Get[flotilla.AppsSource](ctx, f.client, parent.Kind, name)
	} else {
		subject.Object, err = operate.Get[v1alpha1.ApplicationSet](ctx, f.client, parent.Kind, name)
	}
	return subject, cmp.Or(f.controlPlane, parent.Namespace), err
}

func recipientOf(trial notify.Trial) string {
	return change.Printable(strings.TrimSuffix(trial.Service+":"+trial.Recipient, ":"))
}

func printTrial(out io.Writer, trial notify.Trial) {
	verdict := "the condition holds, so the controller sends this"
	switch {
	case trial.Error != "":
		firstLine, _, _ := strings.Cut(trial.Error, "\n")
		verdict = "the condition counts as false, because " + change.Printable(firstLine)
	case !trial.Holds:
		verdict = "the condition does not hold now"
	case trial.WasSent:
		verdict = "the condition holds, and the controller has made this message already"
	}
	fmt.Fprintf(out, "To %s (%s):\n", recipientOf(trial), verdict)
	for line := range strings.Lines(trial.Message) {
		fmt.Fprintln(out, " ", change.Printable(strings.TrimSuffix(line, "\n")))
	}
}

func sendTrial(command *cobra.Command, trial notify.Trial) error {
	if err := trial.Send(); err != nil {
		return fmt.Errorf("cannot send to %s: %s", recipientOf(trial), change.Printable(err.Error()))
	}
	command.PrintErrln("Sent to", recipientOf(trial))
	return nil
}
