// Command reference writes docs/reference from the commands and the CRDs.
package main

import (
	"cmp"
	"errors"
	"fmt"
	"log"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	apiextensions "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/flotilla-cd/flotilla/internal/cli"
	"github.com/flotilla-cd/flotilla/internal/install"
)

const notice = "<!-- Written by `make generate`. Do not edit. -->\n\n"

func main() {
	kinds, err := kindsPage()
	if err = errors.Join(err, write("commands.md", "# Commands\n"+commands(cli.Root())), write("kinds.md", kinds)); err != nil {
		log.Fatal(err)
	}
}

func write(name, page string) error {
	return os.WriteFile("docs/reference/"+name, []byte(notice+page), 0o600)
}

func commands(parent *cobra.Command) (page string) {
	for _, command := range parent.Commands() {
		flags := command.LocalFlags().FlagUsages()
		page += fmt.Sprintf("\n## %s\n\n%s.\n\n```\n%s\n```\n", command.CommandPath(), command.Short, strings.TrimSpace(command.UseLine()+"\n\n"+flags))
		page += commands(command)
	}
	return page
}

func kindsPage() (string, error) {
	objects, err := install.Objects(install.Options{Namespace: "argocd"})
	page, seen := "# Kinds\n\nThe fields of each `spec`. `kubectl explain` shows `status` too.\n", map[string]string{}
	for _, object := range objects {
		var crd apiextensions.CustomResourceDefinition
		if object.GetKind() != "CustomResourceDefinition" {
			continue
		}
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &crd); err != nil {
			return "", err
		}
		root := crd.Spec.Versions[0].Schema.OpenAPIV3Schema
		page += fmt.Sprintf("\n## %s\n\n`%s/%s`. %s\n\n| Field | Type | Meaning |\n|---|---|---|\n", crd.Spec.Names.Kind, crd.Spec.Group, crd.Spec.Versions[0].Name, oneLine(root.Description))
		page += fields(crd.Spec.Names.Kind, "", root.Properties["spec"], seen)
	}
	return page, err
}

// fields spells out each shape once. seen gives the place at which that was.
func fields(kind, prefix string, schema apiextensions.JSONSchemaProps, seen map[string]string) (rows string) {
	for _, name := range slices.Sorted(maps.Keys(schema.Properties)) {
		field, path := schema.Properties[name], prefix+name
		meaning := oneLine(field.Description)
		if field.Items != nil {
			field, path = *field.Items.Schema, path+"[]"
		}
		shape, below := strings.Join(slices.Sorted(maps.Keys(field.Properties)), " "), ""
		if seen[shape] != "" && len(field.Properties) > 2 {
			meaning = strings.TrimSpace(meaning + " As " + seen[shape] + ".")
		} else {
			seen[shape] = fmt.Sprintf("%s's `%s`", kind, path)
			below = fields(kind, path+".", field, seen)
		}
		rows += fmt.Sprintf("| `%s` | %s | %s |\n%s", path, cmp.Or(field.Type, "any"), meaning, below)
	}
	return rows
}

func oneLine(text string) string {
	return strings.ReplaceAll(strings.Join(strings.Fields(text), " "), "|", `\|`)
}
