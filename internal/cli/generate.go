package cli

import (
	"encoding/json"

	"github.com/spf13/cobra"
)

func generateCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "generate FILE...",
		Short:   "Print the Applications that ApplicationSets and AppsSources make, with no cluster",
		Example: "  flotilla generate set.yaml --repo https://git.example.com/org/repo.git=.",
	}
	p := &preview{}
	p.attach(command, p.generateAll)
	return command
}

func (p *preview) generateAll() {
	if len(p.files.sets) == 0 && len(p.files.sources) == 0 && p.failures == 0 {
		p.warn("generate", "the files hold no ApplicationSet or AppsSource")
	}
	for _, app := range p.children() {
		encoded, err := json.Marshal(app)
		if err != nil {
			p.fail("Application "+app.Name, err)
			continue
		}
		p.results = append(p.results, encoded)
	}
}
