// Package cfn reads a SAM template and resolves its parameters, conditions and
// intrinsic functions, as CloudFormation would for one stack. It creates
// nothing, and an intrinsic function that it does not know is an error.
package cfn

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/parser"
)

type template struct {
	Parameters map[string]parameter
	Conditions map[string]any
	Globals    struct{ Function map[string]any }
	Resources  map[string]declaration
}

type declaration struct {
	Type       string
	Condition  string
	Properties map[string]any
}

func parse(source []byte) (template, error) {
	var t template
	file, err := parser.ParseBytes(source, 0)
	if err != nil {
		return t, err
	}
	if len(file.Docs) != 1 {
		return t, errors.New("a template is one YAML document")
	}
	tree, err := longForm(file.Docs[0].Body)
	if err != nil {
		return t, err
	}
	return t, convert(tree, &t)
}

// longForm turns YAML into maps, slices and scalars, with each short-form tag
// such as !Sub spelled as the map that it stands for.
func longForm(node ast.Node) (any, error) {
	switch n := node.(type) {
	case *ast.TagNode:
		name := strings.TrimPrefix(n.Start.Value, "!")
		if name != "Ref" && name != "Condition" {
			name = "Fn::" + name
		}
		value, err := longForm(n.Value)
		return map[string]any{name: value}, err
	case *ast.MappingNode:
		entries := make(map[string]any, len(n.Values))
		for _, entry := range n.Values {
			value, err := longForm(entry.Value)
			if err != nil {
				return nil, err
			}
			entries[entry.Key.GetToken().Value] = value
		}
		return entries, nil
	case *ast.SequenceNode:
		items := make([]any, len(n.Values))
		for i, item := range n.Values {
			var err error
			if items[i], err = longForm(item); err != nil {
				return nil, err
			}
		}
		return items, nil
	default:
		var scalar any
		err := yaml.NodeToValue(node, &scalar)
		return scalar, err
	}
}

// convert fills a struct from a tree of maps, matching fields by name.
func convert(tree, into any) error {
	encoded, err := json.Marshal(tree)
	if err != nil {
		return err
	}
	return json.Unmarshal(encoded, into)
}

// text is a scalar as CloudFormation passes it on: everything is a string.
func text(scalar any) string {
	if number, ok := scalar.(float64); ok {
		return strconv.FormatFloat(number, 'f', -1, 64)
	}
	return fmt.Sprint(scalar)
}
