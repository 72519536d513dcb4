package app

import (
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"

	"github.com/sluice/sluice/internal/job"
)

func TestEveryDeployedFunctionHasAHandler(t *testing.T) {
	entries, err := os.ReadDir("../../functions")
	if err != nil {
		t.Fatal(err)
	}
	var deployed []string
	for _, e := range entries {
		if source, err := os.ReadFile("../../functions/" + e.Name() + "/main.go"); err != nil || !strings.Contains(string(source), `app.Main("`+e.Name()+`")`) {
			t.Errorf("functions/%s does not run the handler of that name: %v", e.Name(), err)
		}
		deployed = append(deployed, e.Name())
	}
	if known := slices.Sorted(maps.Keys(handlers(nil))); !slices.Equal(known, deployed) {
		t.Errorf("there are handlers for %q, and functions %q", known, deployed)
	}
}

func TestSettingsAreThoseThatTheTemplateGives(t *testing.T) {
	template, err := os.ReadFile("../../template.yaml")
	if err != nil {
		t.Fatal(err)
	}
	env, _, err := newEnv(aws.Config{}, func(name string) string {
		if n := len(regexp.MustCompile(`\b`+name+`"?: `).FindAll(template, -1)); n != 2 {
			t.Errorf("the template sets %s %d times; want once for the functions and once for the command line", name, n)
		}
		return "7"
	})
	if err != nil || env.Round != 7*time.Second {
		t.Errorf("got %+v, %v", env.Settings, err)
	}

	_, _, err = newEnv(aws.Config{}, func(name string) string {
		if value, bad := map[string]string{"SLUICE_TABLE": "", "SLUICE_MAX_WORKERS": "0"}[name]; bad {
			return value
		}
		return "7"
	})
	if err == nil || !strings.Contains(err.Error(), "SLUICE_TABLE") || !strings.Contains(err.Error(), "SLUICE_MAX_WORKERS") {
		t.Errorf("bad settings gave %v", err)
	}
}

func TestMissingStackIsNamedWithAWayOn(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, `{"__type": "ParameterNotFound"}`, http.StatusBadRequest)
	}))
	defer server.Close()
	_, err := Connect(t.Context(), aws.Config{Region: "eu-west-1", BaseEndpoint: &server.URL, Credentials: credentials.NewStaticCredentialsProvider("test", "test", "")}, "prod")
	if err == nil || !strings.Contains(err.Error(), `no stack "prod" in eu-west-1`) || !strings.Contains(err.Error(), "--local") {
		t.Errorf("got %v", err)
	}
}

func TestWarmFunctionKeepsASinkOnlyForTheSameJob(t *testing.T) {
	open := sinkCache(aws.Config{})
	var sinks []any
	for _, host := range []string{"old", "new", "old"} {
		j, err := job.Parse("job.yaml", []byte("{name: payouts, sink: {http: {url: 'https://"+host+".example'}}}"))
		if err != nil {
			t.Fatal(err)
		}
		s, err := open(j)
		if err != nil {
			t.Fatal(err)
		}
		sinks = append(sinks, s)
	}
	if sinks[0] == sinks[1] || sinks[0] != sinks[2] {
		t.Error("sinks are not kept by job definition")
	}
}
