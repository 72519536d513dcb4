package cfn_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/local/cfn"
)

const preamble = `
Parameters:
  Size: {Type: Number, Default: 1209600, MinValue: 1}
  Arns: {Type: CommaDelimitedList, Default: "a, b"}
  Key: {Type: String, Default: ""}
Conditions:
  HasKey: !Not [!Equals [!Ref Key, ""]]
Globals:
  Function:
    Timeout: !Ref Size
    Variables: {A: global, B: global}
Resources:
  Queue: {Type: "AWS::SQS::Queue"}
  Absent: {Type: "AWS::SQS::Queue", Condition: HasKey}
  Function:
    Type: AWS::Serverless::Function
    Properties:
      FunctionName: !Sub "${AWS::StackName}-f"
      `

// property resolves one line of a function's properties, and returns the named one as JSON.
func property(t *testing.T, line, name string) (string, error) {
	stack, err := cfn.Load([]byte(preamble+line), cfn.Target{Stack: "s", Region: "r", Account: "1", Endpoint: "http://e"})
	if err != nil {
		t.Fatal(err)
	}
	resources, err := stack.List()
	if err != nil || len(resources) != 2 {
		t.Fatalf("got %v, %v; want the function and one queue", resources, err)
	}
	var properties map[string]json.RawMessage
	err = resources[0].Decode(&properties)
	return string(properties[name]), err
}

func TestIntrinsicFunctions(t *testing.T) {
	for expression, want := range map[string]string{
		`!Ref Size`:                `1209600`,
		`!Sub "${Size} s"`:         `"1209600 s"`,
		`!Ref Queue`:               `"http://e/1/s-queue"`,
		`{Ref: Function}`:          `"s-f"`,
		`!GetAtt Queue.QueueName`:  `"s-queue"`,
		`!Sub "${Function.Arn}:*"`: `"arn:aws:lambda:r:1:function:s-f:*"`,
		`!If [HasKey, !Ref No, 2]`: `2`,
		`!Ref AWS::NoValue`:        ``,
		`[1, !Ref "AWS::NoValue"]`: `[1]`,
		`!Split [",", !Sub ["${X}/*", {X: !Join ["/*,", !Ref Arns]}]]`: `["a/*","b/*"]`,
	} {
		if got, err := property(t, "P: "+expression, "P"); err != nil || got != want {
			t.Errorf("%s gave %s, %v; want %s", expression, got, err, want)
		}
	}
}

func TestGlobalsAreMergedOrReplaced(t *testing.T) {
	for line, want := range map[string]string{
		`Variables: {B: own}`: `{"A":"global","B":"own"}`,
		`Timeout: !Sub "3"`:   `"3"`,
	} {
		name, _, _ := strings.Cut(line, ":")
		if got, err := property(t, line, name); err != nil || got != want {
			t.Errorf("%s gave %s, %v; want %s", line, got, err, want)
		}
	}
}

func TestWhatCannotBeResolvedIsAnError(t *testing.T) {
	for expression, want := range map[string]string{
		`!Ref Typo`:          "Typo is neither",
		`!Sub "${Typo}"`:     "Typo is neither",
		`!GetAtt Queue.Size`: "Queue.Size is not supported",
		`!If [Typo, 1, 2]`:   "Typo is not a condition",
		`!Base64 x`:          "Fn::Base64",
	} {
		if _, err := property(t, "P: "+expression, "P"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want an error with %q", expression, err, want)
		}
	}
}
