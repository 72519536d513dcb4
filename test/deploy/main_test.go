//go:build deploy

// Package deploy deploys the stack with the real SAM CLI to the emulator at
// AWS_ENDPOINT_URL, and uses it through bin/sluice and the SDK as a user would.
// `make test-deploy` and `make test-localstack` run it.
package deploy

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/netip"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
)

const (
	root     = "../.."
	stack    = "sluice-suite"
	buildDir = ".aws-sam/emulator"
)

var (
	awsConfig aws.Config
	// An emulator runs the functions on this machine's processor.
	architecture = "Architecture=" + map[string]string{"amd64": "x86_64", "arm64": "arm64"}[runtime.GOARCH]
)

func TestMain(m *testing.M) {
	if err := setUp(context.Background()); err != nil {
		log.Fatal(err)
	}
	m.Run()
}

func setUp(ctx context.Context) error {
	endpoint, err := url.Parse(os.Getenv("AWS_ENDPOINT_URL"))
	if err != nil {
		return err
	}
	if address, err := netip.ParseAddr(endpoint.Hostname()); err != nil || !address.IsLoopback() {
		return errors.New("AWS_ENDPOINT_URL must name an emulator by a loopback address; run `make test-deploy`")
	}
	if awsConfig, err = config.LoadDefaultConfig(ctx); err != nil {
		return err
	}
	if err := sam(ctx, "build", "--build-dir", buildDir, "--parameter-overrides", architecture); err != nil {
		return err
	}
	if os.Getenv("SLUICE_TEST_EMULATOR") == "ministack" {
		if err := adaptToMiniStack(filepath.Join(root, buildDir, "template.yaml")); err != nil {
			return err
		}
	}
	return deploy(ctx, stack)
}

// deploy creates or updates a stack, at a pace that suits a test.
func deploy(ctx context.Context, name string, parameters ...string) error {
	args := []string{
		"deploy", "--template-file", buildDir + "/template.yaml", "--stack-name", name,
		"--resolve-s3", "--capabilities", "CAPABILITY_IAM", "--no-confirm-changeset", "--no-progressbar",
		"--parameter-overrides", architecture, "RoundSeconds=15", "RetryTimeoutSeconds=30", "RetryVisibilitySeconds=31",
	}
	return sam(ctx, append(args, parameters...)...)
}

func sam(ctx context.Context, args ...string) error {
	// The default environment of a developer's own samconfig.toml names a real account.
	cmd := exec.CommandContext(ctx, "sam", append(args, "--config-env", "emulator")...)
	cmd.Dir = root
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("sam %s: %w\n%s", args[0], err, output)
	}
	return nil
}

// patience is long enough that only a stuck stack outlasts it.
const patience = 3 * time.Minute

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for end := time.Now().Add(patience); !holds(); time.Sleep(250 * time.Millisecond) {
		if time.Now().After(end) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}
