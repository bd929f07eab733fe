package web

import (
	"context"
	"fmt"
	"net/http/httptest"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/signpost-dev/signpost/test/lab"
)

// tab is a page in a real Chromium.
type tab struct {
	*testing.T
	ctx context.Context
}

// openTab starts a browser that resolves no name, so it reaches only the test's server.
func openTab(t *testing.T) tab {
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(lab.Tool(t, "chromium")), chromedp.StartTimeout(lab.Patience), chromedp.DisableGPU,
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0)) // It will not start as root otherwise.
	ctx, cancel := context.WithTimeout(context.Background(), 3*lab.Patience)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	return tab{t, ctx}
}

func (b tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	lab.Must(b, chromedp.Do(b.ctx, steps...))
}

// await waits until an expression is true.
func (b tab) await(expression string) {
	b.Helper()
	lab.Eventually(b, func() error {
		if holds, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool](expression)); !holds {
			return fmt.Errorf("%s is not true (%v)", expression, err)
		}
		return nil
	})
}

func (b tab) prefer(scheme string) {
	b.Helper()
	_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
	})
	lab.Must(b, err)
}

func TestThePageInChromium(t *testing.T) {
	const markup = `"'></td></title><img class=injected src=x><script class=injected>window.injected=1</script>`
	server := httptest.NewServer(handler(sample{text: markup + strings.Repeat("w", 63), names: 10000}))
	defer server.Close()
	b := openTab(t)

	// On a phone, markup is text in every view, nothing scrolls sideways and nothing comes from elsewhere.
	b.do(chromedp.EmulateViewport(360, 740, chromedp.EmulateMobile))
	for _, path := range []string{"/", "/?name=a.example.com", "/?search=" + url.QueryEscape(markup)} {
		b.do(chromedp.Navigate(server.URL + path))
		b.await(fmt.Sprintf(`document.querySelector("main").innerText.includes(%q)`, markup))
		b.await(`!window.injected && !document.querySelector(".injected")`)
		b.await(`document.documentElement.scrollWidth <= 360`)
		b.await(`performance.getEntriesByType("resource").every(r => r.name.startsWith(location.origin))`)
	}

	const red = `parseInt(getComputedStyle(document.body).backgroundColor.slice(4))`
	b.prefer("dark")
	b.await(red + " < 50")
	b.prefer("light")
	b.await(red + " > 200")

	// The failing name sorts last and stands first. Typing finds a name on the last page.
	const links = `document.querySelectorAll("#names td a")`
	b.do(chromedp.EmulateViewport(1200, 800), chromedp.Navigate(server.URL))
	b.await(links + `.length == 100 && ` + links + `[0].text.startsWith("zz")`)
	b.do(chromedp.SendKeys(chromedp.CSS("input"), "app-09999"))
	b.await(links + `.length == 1 && !document.querySelector(".injected")`)
	b.await(links + `[0].click() === undefined`) // in one step, since a refresh may replace the link
	b.await(`document.querySelector("h1").innerText.includes("app-09999.example.com") && !!document.querySelector("#claims")`)

	// A page that can no longer be refreshed says so, and keeps what it has.
	b.await(`document.readyState == "complete"`) // or its script might never load
	server.Close()
	b.do(chromedp.SendKeys(chromedp.CSS("input"), "x"))
	b.await(`!document.querySelector("#offline").hidden && !!document.querySelector("#claims")`)
}
