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
	apps, projects := p.children()
	for _, project := range projects {
		p.addResult("AppProject "+project.Name, project)
	}
	for _, app := range apps {
		p.addResult("Application "+app.Name, app)
	}
}

func (p *preview) addResult(subject string, object any) {
	encoded, err := json.Marshal(object)
	if err != nil {
		p.fail(subject, err)
		return
	}
	p.results = append(p.results, encoded)
}
