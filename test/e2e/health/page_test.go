package health

import (
	"flag"
	"fmt"
	"net/url"
	"path/filepath"
	"testing"

	"github.com/signpost-dev/signpost/internal/status/view"
	"github.com/signpost-dev/signpost/test/e2e/site"
	"github.com/signpost-dev/signpost/test/lab"
	"github.com/signpost-dev/signpost/test/lab/browser"
	"github.com/signpost-dev/signpost/test/standin/cloudflare"
)

var screenshots = flag.String("screenshots", "", "a folder to save pictures of the page in; status-page.png is the README's")

func picture(b browser.Tab, name string) {
	if *screenshots != "" {
		b.Screenshot(filepath.Join(*screenshots, name+".png"))
	}
}

func TestThePageInChromium(t *testing.T) {
	t.Parallel()
	in, cf := onCloudflare(t, sharedCluster(t))
	echo := lab.Echo(t, "198.51.100.23")
	in.Namespace = "home" // It is in the README's picture.
	in.apply("{apiVersion: v1, kind: Namespace, metadata: {name: NAMESPACE}}")
	cf.SetPlan(site.Zone, cloudflare.Roomy)
	cf.Add(t, cloudflare.Record{Name: site.Host("shop"), Type: "CNAME", Content: "shops.example.net", TTL: 1})
	in.apply(service("cloud", "public-ip"), service("git", "public-ip"), service("photos", "public-ip"), service("shop", "public-ip"),
		selfSigned, issuedSecret(t, "git", 48, false), certificate("git", "self"), issuedSecret(t, "photos", 20, false), certificate("photos", "self"))
	in.start("--public-ip-source="+echo.URL, "--public-ip-interval=200ms")
	in.Await("198.51.100.23", site.Host("git"))
	echo.Set("203.0.113.7")
	in.Await("203.0.113.7", site.Host("git"))
	in.awaitStatus(func(s view.Status) bool { return countReady(s) == 2 && s.Problems == 1 })
	tab, home := browser.Open(t), in.operator.URL
	check := func(name, path string, test func(browser.Tab)) {
		t.Run(name, func(t *testing.T) {
			b := tab.For(t)
			b.AsDesktop()
			b.Visit(home + path)
			test(b)
		})
	}
	check("timelines show certificates and the address", "/", func(b browser.Tab) {
		b.Has(2, "#history-IPv4 circle")
		b.Shows("#history-IPv4", "198.51.100.23", "203.0.113.7")
		b.Shows("#certificates", "Issued\n48 days ago", "Renewal\nin 11 days", "Expires\nin 41 days")
		b.Await(`(s => s.querySelector("circle").getBBox().x < s.querySelector(".renewal").getBBox().x)(document.querySelector("#certificates svg"))`)
		picture(b, "status-page")
	})

	in.Point("apps", "192.0.2.1", site.Hosts("app", 263)...)
	in.Point("more", "192.0.2.2", "bücher.example.com", "*.pages.example.com", site.Host("old"))
	in.apply(issuedSecret(t, "old", 100, false), certificate("old", "absent"))
	for i := range 100 {
		in.apply(certificate(fmt.Sprint("spare-", i), "self"))
	}
	in.awaitStatus(func(s view.Status) bool {
		return countReady(s) == 102 && s.Counts[view.Published] == 269 && s.Problems == 3
	})

	check("problems come first, each a link, on a phone too", "/", func(b browser.Tab) {
		for _, size := range []func(){b.AsDesktop, b.AsPhone} {
			size()
			b.Has(3, "#problems li > a")
			b.Await(`[...document.querySelectorAll("#problems li > a")].every(a => a.getBoundingClientRect().bottom < innerHeight)`)
			b.Await(`document.querySelector("#names").offsetTop < document.querySelector("#certificates").offsetTop && document.documentElement.scrollWidth <= innerWidth`)
		}
		b.Follow("#problems li:last-child > a")
		b.Shows("h1", "shop.example.com", "Failed")
		b.Has(1, "#chain [data-state=broken]")
		b.Shows("#chain [data-state=broken]", "Zone", "Conflict")
		picture(b, "explain-phone")
		b.Visit(home + "/?search=old")
		picture(b, "search-phone")
		b.Follow("#problems li > a")
		b.Shows("h1.bad", "/old", "Expired")
	})
	check("an expired certificate decides", "/?name=old.example.com", func(b browser.Tab) {
		b.Shows("h1.bad", "Certificate expired")
		b.Shows("#next.bad", "expired at")
		b.Shows("#chain [data-state=broken]", "Certificate", "expired 10 days ago")
		picture(b, "explain")
	})
	check("each list has its own pages", "/", func(b browser.Tab) {
		b.Has(100, "#certificates tbody")
		b.Follow("#certificates [rel=next]")
		b.Has(3, "#certificates tbody")
		b.Shows("#names", "shop.example.com", "1–100 of 270")
		b.Follow("#names [rel=next]")
		b.Shows("#names", "101–200 of 270")
		b.Shows("#certificates", "101–103 of 103")
	})
	check("the way back keeps the place", "/?search=app&state=published&page=2", func(b browser.Tab) {
		b.Follow("#names tbody:nth-of-type(70) a")
		b.Follow("#back")
		b.Shows("#names", "101–200 of 263")
		b.Await(`(r => r.top > 0 && r.bottom < innerHeight)(document.querySelector("#names tbody:nth-of-type(70)").getBoundingClientRect())`)
	})
	check("the search and the state go together", "/", func(b browser.Tab) {
		b.Follow("#only-Published")
		b.Type("input[type=search]", "113.7")
		b.Shows("#names nav", "1 Failed", "3 Published")
		b.Has(3, "#names tbody")
		b.Shows("#names tbody", "cloud.example.com")
	})
	check("names are found as people type and paste them", "/", func(b browser.Tab) {
		b.Type("input[type=search]", "büch")
		b.Has(1, "#names tbody")
		b.Shows("#names tbody", "bücher.example.com", "xn--bcher-kva.example.com")
		b.Visit(home + "/?search=" + url.QueryEscape("https://docs.pages.example.com/start?a=b"))
		b.Shows("#names tbody", "*.pages.example.com")
		b.Follow("#explain a")
		b.Shows("h1.good", "docs.pages.example.com")
		b.Follow("#wildcard a")
		b.Shows("h1", "*.pages.example.com")
	})
	check("a wrong URL leads back", "/", func(b browser.Tab) {
		for _, path := range []string{"/no/such/page", "/?name=a..b", "/?certificate=absent", "/?state=odd"} {
			b.Visit(home + path)
			b.Await(`document.querySelector("#error") && getComputedStyle(document.querySelector("main")).display == "grid"`)
			b.Follow("#back")
			b.Shows("h1", "3 problems")
		}
	})
	check("it follows and keeps the focus and a selection", "/?state=published&page=3", func(b browser.Tab) {
		b.Await(`(window.link = document.getElementById("name-git.example.com").querySelector("a"), link.focus(), getSelection().selectAllChildren(link), true)`)
		echo.Set("203.0.113.8")
		in.Point("apps", "192.0.2.1", site.Hosts("app", 264)...) // This moves the row.
		b.Shows("#address-IPv4 .address", "203.0.113.8")
		b.Shows(`[id="name-git.example.com"]`, "203.0.113.8")
		b.Shows("#names", "of 270")
		b.Await(`document.activeElement === link && link.text == "git.example.com" && getSelection().toString() == link.text`)
		b.Await(`(ids => ids.join() == [...ids].sort().join())([...document.querySelectorAll("#names tbody")].map(row => row.id))`)
	})
	echo.Set("")
	in.awaitProblem("AddressSourcesFailed", "IPv4")
	check("a stale address decides", "/?name=git.example.com", func(b browser.Tab) {
		b.Shows("h1.warn", "Address stale")
		b.Shows("#chain [data-state=broken]", "Target", "not confirmed")
		b.Await(`!document.body.innerText.includes("Nothing to do")`)
	})
	check("a lost connection shows wherever one has scrolled to", "/", func(b browser.Tab) {
		b.Await(`(scrollTo(0, 3000), scrollY == 3000)`)
		in.operator.Kill()
		b.Await(`(r => r.height > 0 && r.top >= 0 && r.bottom < innerHeight)(document.querySelector("#offline").getBoundingClientRect())`)
		b.Has(100, "#names tbody")
	})
}
