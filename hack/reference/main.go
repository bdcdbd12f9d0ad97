// Command reference writes docs/reference from the commands and the CRDs.
package main

import (
	"cmp"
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
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	if err := write("commands.md", "# Commands\n"+commandSections(cli.Root())); err != nil {
		return err
	}
	kinds, err := kindsPage()
	if err != nil {
		return err
	}
	return write("kinds.md", kinds)
}

func write(name, page string) error {
	return os.WriteFile("docs/reference/"+name, []byte(notice+page), 0o600)
}

// commandSections describes every command below a parent.
func commandSections(parent *cobra.Command) string {
	var page strings.Builder
	for _, command := range parent.Commands() {
		usage := strings.TrimSpace(command.UseLine() + "\n\n" + command.LocalFlags().FlagUsages())
		fmt.Fprintf(&page, "\n## %s\n\n%s.\n\n```\n%s\n```\n", command.CommandPath(), command.Short, usage)
		page.WriteString(commandSections(command))
	}
	return page.String()
}

func kindsPage() (string, error) {
	objects, err := install.Objects(install.Options{Namespace: "argocd"})
	if err != nil {
		return "", err
	}
	var page strings.Builder
	page.WriteString("# Kinds\n\nThe fields of each `spec`. `kubectl explain` shows `status` too.\n")
	describedAt := map[string]string{}
	for _, object := range objects {
		if object.GetKind() != "CustomResourceDefinition" {
			continue
		}
		var crd apiextensions.CustomResourceDefinition
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &crd); err != nil {
			return "", err
		}

		kind := crd.Spec.Names.Kind
		version := crd.Spec.Versions[0]
		root := version.Schema.OpenAPIV3Schema
		fmt.Fprintf(&page, "\n## %s\n\n`%s/%s`. %s\n\n", kind, crd.Spec.Group, version.Name, oneLine(root.Description))
		page.WriteString("| Field | Type | Meaning |\n|---|---|---|\n")
		page.WriteString(fieldRows(kind, "", root.Properties["spec"], describedAt))
	}
	return page.String(), nil
}

// fieldRows spells out each shape of object once, and refers to that place from then on. describedAt holds those places.
func fieldRows(kind, prefix string, schema apiextensions.JSONSchemaProps, describedAt map[string]string) string {
	var rows strings.Builder
	for _, name := range fieldNames(schema) {
		field := schema.Properties[name]
		path := prefix + name
		meaning := oneLine(field.Description)
		if field.Items != nil {
			field = *field.Items.Schema
			path += "[]"
		}

		shape := strings.Join(fieldNames(field), " ")
		nestedRows := ""
		if describedAt[shape] != "" && len(field.Properties) > 2 {
			meaning = strings.TrimSpace(meaning + " As " + describedAt[shape] + ".")
		} else {
			describedAt[shape] = fmt.Sprintf("%s's `%s`", kind, path)
			nestedRows = fieldRows(kind, path+".", field, describedAt)
		}
		fmt.Fprintf(&rows, "| `%s` | %s | %s |\n", path, cmp.Or(field.Type, "any"), meaning)
		rows.WriteString(nestedRows)
	}
	return rows.String()
}

func fieldNames(schema apiextensions.JSONSchemaProps) []string {
	return slices.Sorted(maps.Keys(schema.Properties))
}

func oneLine(text string) string {
	return strings.ReplaceAll(strings.Join(strings.Fields(text), " "), "|", `\|`)
}
