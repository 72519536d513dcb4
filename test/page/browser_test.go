//go:build page

// Package page_test opens the HTML report in a real browser. With
// SLUICE_SCREENSHOTS set to a folder, it saves a picture and a PDF of each page there.
package page_test

import (
	"cmp"
	"context"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
)

// browse starts Chromium. No host name resolves in it, so a page that tried to
// fetch something would be caught without reaching anyone.
func browse(t *testing.T) context.Context {
	t.Helper()
	options := append(slices.Clone(chromedp.DefaultExecAllocatorOptions[:]),
		chromedp.ExecPath(cmp.Or(os.Getenv("CHROMIUM"), "chromium")),
		chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true),
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND"),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), // Chromium will not start as root without it
	)
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	return ctx
}

// seen is what the browser made of a page.
type seen struct {
	Title, Text string
	Fields      []field
	// Active counts elements that could run or fetch something.
	Active    int
	Charts    int
	Watermark bool
	Overflows bool

	complaints []string
	sheets     int
}

// field is an element that names its place in the JSON report.
type field struct {
	Path, Shown string
	Value       *string
}

const inspect = `({
	Title: document.title,
	Text: document.body.innerText,
	Fields: [...document.querySelectorAll('[data-field]')].map(e =>
		({Path: e.dataset.field, Shown: e.innerText, Value: e.getAttribute('value')})),
	Active: document.querySelectorAll('script, img, iframe, object, embed, a, form, [src], [onerror], [onload]').length,
	Charts: [...document.querySelectorAll('figure svg')].filter(c => c.querySelector('.curve, .bar')?.getBBox().width > 0).length,
	Watermark: document.querySelector('.watermark')?.checkVisibility() ?? false,
	Overflows: document.documentElement.scrollWidth > innerWidth,
})`

// open loads a file as a person would, and records every console message and
// every request other than for the file itself.
func open(t *testing.T, file string) seen {
	t.Helper()
	ctx, address := browse(t), (&url.URL{Scheme: "file", Path: file}).String()
	var mu sync.Mutex
	var complaints []string
	check(t, chromedp.Listen(ctx, func(event any) {
		mu.Lock()
		defer mu.Unlock()
		switch e := event.(type) {
		case *network.EventRequestWillBeSent:
			if e.Request.URL != address && !strings.HasPrefix(e.Request.URL, "data:") {
				complaints = append(complaints, "request: "+e.Request.URL)
			}
		case *log.EventEntryAdded:
			complaints = append(complaints, "console: "+e.Entry.Text)
		case *runtime.EventConsoleAPICalled, *runtime.EventExceptionThrown:
			complaints = append(complaints, "console: a script ran")
		}
	}))
	check(t, chromedp.Do(ctx, chromedp.EmulateViewport(1000, 700), chromedp.Navigate(address)))
	s, err := chromedp.Run(ctx, chromedp.Evaluate[seen](inspect))
	check(t, err)
	pdf, err := chromedp.Run(ctx, chromedp.PrintToPDF(chromedp.PDFPaper(chromedp.PaperA4)))
	check(t, err)
	s.sheets = strings.Count(string(pdf), "/Type /Page\n")

	if folder := os.Getenv("SLUICE_SCREENSHOTS"); folder != "" {
		picture, err := chromedp.Run(ctx, chromedp.FullScreenshot(100))
		check(t, err)
		name := filepath.Join(folder, filepath.Base(t.Name()))
		check(t, os.WriteFile(name+".png", picture, 0o600))
		check(t, os.WriteFile(name+".pdf", pdf, 0o600))
	}
	mu.Lock()
	defer mu.Unlock()
	s.complaints = slices.Clone(complaints)
	return s
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
