package web

import (
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/signpost-dev/signpost/test/lab/browser"
)

// What the page does with a real operator's names is tested in test/e2e/health.
func TestUsersTextStaysTextInChromium(t *testing.T) {
	const markup = `"'></td></title><img class=injected src=x><script class=injected>window.injected=1</script>`
	server := httptest.NewServer(handler(sample{text: markup + strings.Repeat("w", 63)}))
	defer server.Close()
	b := browser.Open(t)

	// On a phone, markup is text in every view, nothing scrolls sideways and nothing comes from elsewhere.
	b.AsPhone()
	for _, path := range []string{"/", "/?name=a.example.com", "/?certificate=a/b", "/?search=" + url.QueryEscape(markup), "/?state=" + url.QueryEscape(markup[:39])} {
		b.Visit(server.URL + path)
		b.Shows("main", markup[1:39])
		b.Await(`!window.injected && !document.querySelector(".injected")`)
		b.Await(`document.documentElement.scrollWidth <= 360`)
		b.Await(`performance.getEntriesByType("resource").every(r => r.name.startsWith(location.origin))`)
	}

	const red = `parseInt(getComputedStyle(document.body).backgroundColor.slice(4))`
	b.Prefer("dark")
	b.Await(red + " < 50")
	b.Prefer("light")
	b.Await(red + " > 200")
}
