//go:build bench

package bench

import (
	"fmt"
	"math"
	"strconv"
)

// row is a line of the table. Its title is its key in the results, so figures of different sizes never mix.
type row struct {
	title string
	unit  unit
	aims  []aim
}

// aim is a bound on signpost's median: limit itself, or limit times another cell.
type aim struct {
	text  string
	limit float64
	// atLeast makes it a lower bound.
	atLeast bool
	// of and in name that cell; without in, it is in the same row.
	of subject
	in string
}

const mebibyte = 1 << 20

func rows() []row {
	return []row{
		latencyRow(*size), tailRow(), latencyRow(*smallSize), latencyRow(*largeSize), changeCPURow(), idleCPURow(), idleTransfersRow(),
		firstSyncRow(*size), firstSyncRow(*largeSize), restartRow(), addressRow(), cloudflareRow(), cloudflareReadsRow(),
		firstWriteRow(), idleAccountRow(), newRouteRow(), routeWriteRow(), gatewayAddressRow(), gatewayWritesRow(), pageRow(), searchRow(), latencyDuringSearchesRow(),
		certificatesRow(1), certificatesRow(*certificates), orderWritesRow(), caRow(), caRestartWritesRow(),
		workloadsRow(fewWorkloads), workloadsRow(manyWorkloads), engineTimeRow(fewZones), engineTimeRow(manyZones), engineMemoryRow(fewZones), engineMemoryRow(manyZones),
		memoryRow(*smallSize, 0), memoryRow(*size, *secrets), peakRow(*size), peakRow(*largeSize), caPeakRow(), caRestartPeakRow(), caScrapePeakRow(), binariesRow(),
	}
}

func latencyRow(names int) row {
	r := row{title: "New name to DNS answer among " + thousands(names) + ", median", unit: seconds}
	if names == *size {
		r.aims = []aim{{text: "50 ms", limit: 0.05}, {text: "1/20 of the fastest", limit: 1.0 / 20, of: fastest}, {text: "1.2× the floor", limit: 1.2, of: floor}}
	} else {
		r.aims = []aim{{text: "1.5× that among " + thousands(*size), limit: 1.5, of: signpost, in: latencyRow(*size).title}}
	}
	return r
}

func tailRow() row {
	return row{"New name among " + thousands(*size) + ", 99th percentile", seconds, []aim{{text: "100 ms", limit: 0.1}}}
}

func changeCPURow() row {
	return row{"CPU for one change among " + thousands(*size), seconds, []aim{{text: "1/50 of the fastest", limit: 1.0 / 50, of: fastest}}}
}

func idleCPURow() row {
	title := fmt.Sprintf("CPU for %g idle seconds, %s names", idleWindow.Seconds(), thousands(*size))
	return row{title, seconds, []aim{{text: "1/20 of the default", limit: 1.0 / 20, of: byDefault}}}
}

func idleTransfersRow() row {
	return row{fmt.Sprintf("Zone transfers in %g idle seconds", idleWindow.Seconds()), count, []aim{{text: "0"}}}
}

func firstSyncRow(names int) row {
	r := row{title: "Empty zone to " + thousands(names) + " names, from start", unit: seconds}
	r.aims = []aim{{text: "2/3 of the fastest", limit: 2.0 / 3, of: fastest}, {text: "1.3× the floor", limit: 1.3, of: floor}}
	return r
}

func peakRow(names int) row {
	return row{title: "Peak memory in a first sync or a restart, " + thousands(names) + " names", unit: bytes}
}

func restartRow() row {
	return row{"Writes to DNS and the API server in a restart, " + thousands(*size) + " names", count, []aim{{text: "0"}}}
}

func addressRow() row {
	return row{"Address change, " + thousands(*followers) + " names on BIND", seconds, []aim{{text: "0.5 s", limit: 0.5}}}
}

func cloudflareRow() row {
	return row{"Address change, " + thousands(*followers) + " names: writes to the Cloudflare stand-in", count, fullBatches(*followers)}
}

// fullBatches is the aim of as few writes as Cloudflare's limit on a batch allows.
func fullBatches(names int) []aim {
	batches := math.Ceil(float64(names) / 200)
	return []aim{{text: fmt.Sprint(batches), limit: batches}}
}

func cloudflareReadsRow() row {
	return row{title: "Address change, " + thousands(*followers) + " names: reads beside those writes", unit: count}
}

func certificatesRow(orders int) row {
	if orders == 1 {
		return row{"One certificate by DNS-01", seconds, []aim{{text: "1 s", limit: 1}}}
	}
	return row{thousands(orders) + " certificates by DNS-01", seconds, []aim{{text: "10 s", limit: 10}}}
}

func orderWritesRow() row {
	return row{"API writes for one certificate", count, []aim{{text: "10", limit: 10}}}
}

func memoryRow(names, secrets int) row {
	title := "Resident memory, DNS and certificates, " + thousands(names) + " names"
	if secrets == 0 {
		return row{title, bytes, []aim{{text: "60 MiB", limit: 60 * mebibyte}}}
	}
	return row{title + " and " + thousands(secrets) + " Secrets", bytes, []aim{{text: "100 MiB", limit: 100 * mebibyte}}}
}

func binariesRow() row { return row{"Binaries", bytes, []aim{{text: "65 MiB", limit: 65 * mebibyte}}} }

// unit says how to scale and name figures of about the given size.
type unit func(size float64) (scale float64, suffix string)

func count(float64) (float64, string) { return 1, "" }
func bytes(float64) (float64, string) { return 1.0 / mebibyte, " MiB" }

func seconds(size float64) (float64, string) {
	if size < 1 {
		return 1000, " ms"
	}
	return 1, " s"
}

func (u unit) format(value float64) string {
	scale, suffix := u(value)
	return figure(value*scale) + suffix
}

// figure keeps three digits, or all that stand before the point.
func figure(value float64) string {
	if value >= 100 {
		return thousands(int(math.Round(value)))
	}
	return strconv.FormatFloat(value, 'g', 3, 64)
}

func thousands(n int) string {
	if n < 1000 {
		return strconv.Itoa(n)
	}
	return fmt.Sprintf("%s,%03d", thousands(n/1000), n%1000)
}
