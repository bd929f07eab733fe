// Package browser drives a page in a real Chromium.
package browser

import (
	"context"
	"fmt"
	"os"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/signpost-dev/signpost/test/lab"
)

// Tab is one page.
type Tab struct {
	t   *testing.T
	ctx context.Context
}

// Open starts a browser that resolves no name, so it reaches only the test's server.
func Open(t *testing.T) Tab {
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(lab.Tool(t, "chromium")), chromedp.StartTimeout(lab.Patience), chromedp.DisableGPU,
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0)) // It will not start as root otherwise.
	ctx, cancel := context.WithTimeout(context.Background(), 5*lab.Patience)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	return Tab{t, ctx}
}

// For is the same page for a subtest.
func (b Tab) For(t *testing.T) Tab { return Tab{t, b.ctx} }

func (b Tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	lab.Must(b.t, chromedp.Do(b.ctx, steps...))
}

// Visit loads a URL.
func (b Tab) Visit(url string) {
	b.t.Helper()
	b.do(chromedp.Navigate(url))
}

// AsPhone makes the window that of a small phone.
func (b Tab) AsPhone() { b.do(chromedp.EmulateViewport(360, 740, chromedp.EmulateMobile)) }

// AsDesktop makes the window wide.
func (b Tab) AsDesktop() { b.do(chromedp.EmulateViewport(1200, 800)) }

// Type presses keys in the element that a selector finds.
func (b Tab) Type(selector, text string) {
	b.t.Helper()
	b.do(chromedp.SendKeys(chromedp.CSS(selector), text))
}

// Follow clicks the link that a selector finds, and waits for the next page.
func (b Tab) Follow(selector string) {
	b.t.Helper()
	b.Await(fmt.Sprintf(`(document.querySelector(%q).click(), window.left = true)`, selector))
	b.Await(`!window.left && document.readyState == "complete"`)
}

// Await waits until an expression is true.
func (b Tab) Await(expression string) {
	b.t.Helper()
	lab.Eventually(b.t, func() error {
		if holds, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool](expression)); !holds {
			text, _ := chromedp.Run(b.ctx, chromedp.Evaluate[string](`location.href + "\n" + document.body.innerText`))
			return fmt.Errorf("%s is not true (%v) at %.1500s", expression, err, text)
		}
		return nil
	})
}

// Shows waits until the first element that a selector finds has each text.
func (b Tab) Shows(selector string, texts ...string) {
	b.t.Helper()
	for _, text := range texts {
		b.Await(fmt.Sprintf(`document.querySelector(%q).innerText.includes(%q)`, selector, text))
	}
}

// Has waits until a selector finds that many elements.
func (b Tab) Has(n int, selector string) {
	b.t.Helper()
	b.Await(fmt.Sprintf(`document.querySelectorAll(%q).length == %d`, selector, n))
}

// Prefer sets the colour scheme: dark or light.
func (b Tab) Prefer(scheme string) {
	b.t.Helper()
	_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
	})
	lab.Must(b.t, err)
}

// Screenshot writes the whole page to a PNG file.
func (b Tab) Screenshot(path string) {
	b.t.Helper()
	image, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
	lab.Must(b.t, err)
	lab.Must(b.t, os.WriteFile(path, image, 0o644))
}
