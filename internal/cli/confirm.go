package cli

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
)

var errDeclined = errors.New("nothing was done")

func bindYes(command *cobra.Command, yes *bool) {
	command.Flags().BoolVarP(yes, "yes", "y", false, "go ahead without asking, which is the only way without a terminal")
}

// confirm asks a person at a terminal. It never reads an answer from a pipe,
// whose writer cannot have seen the question. flags names what a script passes instead.
func confirm(command *cobra.Command, question, flags string) error {
	if !isTerminal(os.Stdin) {
		return fmt.Errorf("%w, because there is no terminal on which to ask %q: pass %s", errDeclined, question, flags)
	}
	command.PrintErr(question + " [y/N] ")

	// The read cannot be interrupted, and Ctrl-C must still end the command.
	answers := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(os.Stdin).ReadString('\n') // No answer is a no.
		answers <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case answer := <-answers:
		if answer == "y" || answer == "yes" {
			return nil
		}
	case <-command.Context().Done():
	}
	return errDeclined
}
