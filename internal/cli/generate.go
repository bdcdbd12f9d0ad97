package cli

import (
	"encoding/json"

	"github.com/spf13/cobra"
)

func generateCommand() *cobra.Command {
	p := &preview{}
	return p.newCommand("generate FILE...", "Print the Applications that ApplicationSets and AppsSources make, with no cluster",
		"  flotilla generate set.yaml --repo https://git.example.com/org/repo.git=.",
		func() {
			if len(p.files.sets)+len(p.files.sources) == 0 && p.failed == 0 {
				p.warn("generate", "the files hold no ApplicationSet or AppsSource")
			}
			for _, app := range p.children() {
				if data, err := json.Marshal(app); err != nil {
					p.fail("Application "+app.Name, err)
				} else {
					p.results = append(p.results, data)
				}
			}
		})
}
