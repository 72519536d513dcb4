package cfn

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Target says where a template is deployed.
type Target struct {
	Stack, Region, Account string
	// Endpoint is the start of every queue's URL.
	Endpoint string
	// Parameters override the template's defaults.
	Parameters map[string]string
}

// Stack is a template bound to a target.
type Stack struct {
	template
	target Target
	values map[string]any // parameters and pseudo parameters
}

// Resource is a resource whose condition holds.
type Resource struct {
	ID, Type string
	stack    *Stack
}

type parameter struct {
	Type               string
	Default            any
	AllowedValues      []any
	MinValue, MaxValue *float64
}

// Load parses a template and checks the target's parameters against it.
func Load(source []byte, target Target) (*Stack, error) {
	t, err := parse(source)
	if err != nil {
		return nil, fmt.Errorf("read the template: %w", err)
	}
	for name := range target.Parameters {
		if _, ok := t.Parameters[name]; !ok {
			return nil, fmt.Errorf("the template has no parameter %q; it has %s",
				name, strings.Join(slices.Sorted(maps.Keys(t.Parameters)), ", "))
		}
	}
	s := &Stack{template: t, target: target, values: map[string]any{
		"AWS::StackName": target.Stack,
		"AWS::Region":    target.Region,
		"AWS::AccountId": target.Account,
		"AWS::Partition": "aws",
		"AWS::NoValue":   nil,
	}}
	for name, p := range t.Parameters {
		given, ok := target.Parameters[name]
		if !ok {
			given = text(p.Default)
		}
		if s.values[name], err = p.value(given); err != nil {
			return nil, fmt.Errorf("parameter %s is %q: %w", name, given, err)
		}
	}
	return s, nil
}

func (p parameter) value(given string) (any, error) {
	if p.AllowedValues != nil && !slices.ContainsFunc(p.AllowedValues, func(v any) bool { return text(v) == given }) {
		return nil, fmt.Errorf("it must be one of %v", p.AllowedValues)
	}
	switch p.Type {
	case "CommaDelimitedList":
		return split(given, ","), nil
	case "Number":
		n, err := strconv.ParseFloat(given, 64)
		switch {
		case err != nil:
			return nil, fmt.Errorf("it must be a number: %w", err)
		case p.MinValue != nil && n < *p.MinValue:
			return nil, fmt.Errorf("it must be at least %v", *p.MinValue)
		case p.MaxValue != nil && n > *p.MaxValue:
			return nil, fmt.Errorf("it must be at most %v", *p.MaxValue)
		}
		return n, nil
	default:
		return given, nil
	}
}

// List returns the resources that exist, in order of logical id.
func (s *Stack) List() ([]Resource, error) {
	var resources []Resource
	for _, id := range slices.Sorted(maps.Keys(s.Resources)) {
		declared := s.Resources[id]
		if declared.Condition != "" {
			holds, err := s.condition(declared.Condition)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", id, err)
			}
			if !holds {
				continue
			}
		}
		resources = append(resources, Resource{ID: id, Type: declared.Type, stack: s})
	}
	return resources, nil
}

// Name returns the resource's physical name.
func (r Resource) Name() (string, error) { return r.stack.name(r.ID) }

// Decode resolves the resource's properties, a function's globals included,
// into a struct whose fields are named for them.
func (r Resource) Decode(into any) error {
	properties := r.stack.Resources[r.ID].Properties
	if r.Type == "AWS::Serverless::Function" {
		properties = merge(r.stack.Globals.Function, properties)
	}
	resolved, err := r.stack.resolve(properties)
	if err != nil {
		return err
	}
	return convert(resolved, into)
}

// merge lays own over global, as SAM does: maps are merged, and a scalar or an
// intrinsic function replaces.
func merge(global, own map[string]any) map[string]any {
	merged := map[string]any{}
	maps.Copy(merged, global)
	for key, value := range own {
		under, _ := merged[key].(map[string]any)
		over, _ := value.(map[string]any)
		if under != nil && over != nil && intrinsic(under) == "" && intrinsic(over) == "" {
			value = merge(under, over)
		}
		merged[key] = value
	}
	return merged
}

// Text is a property that CloudFormation turns into a string, whatever scalar
// the template gives.
type Text string

// UnmarshalJSON accepts a string, a number or a boolean.
func (t *Text) UnmarshalJSON(encoded []byte) error {
	var scalar any
	err := json.Unmarshal(encoded, &scalar)
	*t = Text(text(scalar))
	return err
}
