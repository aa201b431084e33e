"""The report's markup. It is Python so that an edit changes the job's fingerprint."""

STYLE = """
* { box-sizing: border-box; }
body { margin: 0; color: #1c2026; background: #fff; font: 16px/1.5 system-ui, sans-serif;
  overflow-wrap: anywhere; }
main { max-width: 68rem; margin: 0 auto; padding: 1.5rem 1rem 4rem; }
h1 { font-size: 1.8rem; line-height: 1.2; margin: 0 0 .8rem; }
h2 { margin: 2.4rem 0 .6rem; padding-top: .8rem; border-top: 2px solid #dde1e6; }
h3 { font-size: 1.05rem; margin: 1.4rem 0 .3rem; }
p, li, figcaption, dd { max-width: 52rem; }
p { margin: .5rem 0; }
nav { display: flex; flex-wrap: wrap; gap: .2rem 1.1rem; margin-top: .8rem; }
a { color: #0b5cad; }
.notice { max-width: none; padding: .6rem .9rem; border-left: 4px solid #b00020;
  background: #fdf3f4; font-size: .92rem; }
.answer { margin: .8rem 0; padding: .7rem .9rem; background: #f3f6fa; border-radius: 6px; }
.answer h3 { margin-top: 0; }
.answer details { border: 0; padding-bottom: 0; }
.answer .scroll { background: #fff; padding: 0 .5rem; }
details { padding: .45rem 0; border-bottom: 1px solid #dde1e6; }
summary { cursor: pointer; color: #0b5cad; }
dt { font-weight: 600; margin-top: .4rem; }
dd { margin: 0; }
figure { margin: 1.8rem 0; }
img { display: block; max-width: 100%; height: auto; }
figcaption, small, .muted { color: #545c66; }
.scroll { overflow-x: auto; margin: .5rem 0; }
table { border-collapse: collapse; width: 100%; font-size: .9rem; overflow-wrap: break-word;
  font-variant-numeric: tabular-nums; }
caption { text-align: left; font-weight: 600; padding: .5rem 0 .2rem; }
th, td { text-align: left; vertical-align: top; padding: .35rem .7rem .35rem 0;
  border-bottom: 1px solid #dde1e6; }
th { border-bottom-color: #545c66; }
td { min-width: 3.5rem; max-width: 24rem; }
small { display: block; font-size: .8rem; white-space: pre-line; }
table:not(.stacks) small { white-space: pre; }
.good { color: #00694b; font-weight: 600; }
.bad { color: #b00020; font-weight: 600; }
pre { padding: .7rem; background: #f3f6fa; font-size: .8rem; white-space: pre-wrap; }
@media (max-width: 40rem) {
  h1 { font-size: 1.4rem; }
  img.wide { max-width: none; width: 56rem; }
  .stacks, .stacks caption, .stacks tbody, .stacks tr { display: block; }
  .stacks thead { display: none; }
  .stacks tr { padding: .4rem 0; border-bottom: 1px solid #dde1e6; }
  .stacks td { display: grid; grid-template-columns: 5.5rem minmax(0, 1fr); gap: .5rem;
    max-width: none; padding: .1rem 0; border: 0; overflow-wrap: anywhere; }
  .stacks td::before { content: attr(data-column); color: #545c66; }
}
@media print { nav { display: none; } figure, tr { break-inside: avoid; } }
"""

PAGE = """\
{% macro table(t, captioned=true) %}
<div class="scroll" tabindex="0"><table{% if t.stacks %} class="stacks"{% endif %}>
{% if t.caption and captioned %}<caption>{{ t.caption }}</caption>{% endif %}
<thead><tr>{% for name in t.columns %}<th scope="col">{{ name }}</th>{% endfor %}</tr></thead>
<tbody>
{% for row in t.rows %}
<tr>
{% for cell in row %}
<td{% if t.stacks %} data-column="{{ t.columns[loop.index0] }}"{% endif %}><div>
{%- if cell.note is defined %}<span class="{{ cell.tone }}">{{ cell.text }}</span>
{%- if cell.note %}<small>{{ cell.note }}</small>{% endif %}
{%- else %}{{ cell }}{% endif -%}
</div></td>
{% endfor %}
</tr>
{% endfor %}
</tbody></table></div>
{% endmacro %}
{% macro folded(title, t, open=false) %}
<details{% if open %} open{% endif %}><summary>{{ title }}</summary>{{ table(t, false) }}</details>
{% endmacro %}
{% macro figure(p) %}
{% if p.source %}
<figure><div class="scroll"><img src="{{ p.source }}" alt="{{ p.title or p.caption }}"
 width="{{ p.width }}"{% if p.width > 900 %} class="wide"{% endif %}></div>
<figcaption>{% if p.title %}<b>{{ p.title }}.</b> {% endif %}{{ p.caption }}</figcaption></figure>
{% else %}
<p class="muted"><b>{{ p.title }}.</b> Not drawn. {{ p.caption }}</p>
{% endif %}
{% endmacro %}
{% macro answer(block, open=false) %}
<div class="answer"><h3>{{ block.title }}</h3>
{% for name, text in block.sentences.items() %}<p><b>{{ name }}.</b> {{ text }}</p>{% endfor %}
{% if block.tables %}
<details{% if open %} open{% endif %}><summary>The numbers at each ε</summary>
{% for t in block.tables %}{{ table(t) }}{% endfor %}
</details>
{% endif %}
</div>
{% endmacro %}
<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
 content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>{{ title }}</title>
<style>{{ style | safe }}</style>
</head>
<body><main>
<h1>{{ title }}</h1>
<p class="notice"><b>Confidential.</b> {{ confidential }} Choosing a mechanism or a setting from
this report is itself outside the privacy guarantee, unless the study was run on public or older
data.</p>
{% if simulated %}
<p class="notice"><b>Simulated data.</b> Results on {{ simulated }} are not about real people.</p>
{% endif %}
<nav>
{% if results %}
<a href="#answer">The answer</a> <a href="#figures">Figures</a> <a href="#accuracy">Accuracy</a>
{% endif %}
{% if maps %}<a href="#maps">Maps</a>{% endif %}
{% if results %}<a href="#claims">Claims</a> <a href="#guarantees">Guarantees</a>{% endif %}
<a href="#provenance">Provenance</a>
</nav>

{% if results %}
<section id="answer"><h2>The answer</h2>
<p>Which mechanism gives the most accurate counts at each privacy budget ε? Only those whose
guarantee covers the whole release compete. Baselines and mechanisms marked † are shown for scale
and never recommended.
{% if results.unguaranteed %}
That rules out {{ results.unguaranteed }}, for lack of such a guarantee.
{% endif %}
</p>
{% set featured = results.answers | selectattr("featured") | list %}
{% for block in featured %}{{ answer(block, loop.first) }}{% endfor %}
{% if results.answers | length > featured | length %}
<details><summary>The answer for the other workloads</summary>
{% for block in results.answers | rejectattr("featured") %}{{ answer(block) }}{% endfor %}
</details>
{% endif %}
{{ figure(results.pictures.headline) }}
<h3>Terms</h3>
<dl>
<dt>ε (epsilon)</dt>
<dd>The privacy budget. A smaller ε protects people more, and needs more noise.</dd>
<dt>Query, workload</dt>
<dd>A query counts the people with some traits in every region; a three-way query names three
traits. A workload is a list of queries. Drawing them by cell gives mostly rare combinations of
traits; drawing them by feature set gives more common ones.</dd>
<dt>Known and unknown queries</dt>
<dd>Known (in-distribution) queries are named before the release is made. Unknown
(out-of-distribution) ones are asked afterwards.</dd>
<dt>Noisy tables and synthetic data</dt>
<dd>Noisy tables publish an answer to each known query and nothing else. Synthetic data is a file
of made-up people, from which any query can be counted.</dd>
<dt>Error</dt>
<dd>The distance from the true count, in people, averaged over all queries and regions.</dd>
<dt>Seed noise</dt>
<dd>Each mechanism is random, and was run once for each seed. Ranges in small print are 95%
confidence intervals over seeds. A lead is within seed noise if its interval allows a tie with
any rival. They say nothing of other data or other queries.</dd>
</dl>
</section>

<section id="figures"><h2>Figures</h2>
{% for name, p in results.pictures.items() if name != "headline" %}
{% if name == "fig1" %}<h3>The five figures of Maddi et al. (2024), on this study's data</h3>
{% endif %}
{{ figure(p) }}
{% if name == "crossover" and results.crossings %}
<p>These tables give the number of queries beyond which noisy tables stay behind each synthesizer,
with the range over seeds in brackets.</p>
{% for t in results.crossings %}{{ folded(t.caption, t, loop.first) }}{% endfor %}
{% endif %}
{% endfor %}
</section>

<section id="accuracy"><h2>Accuracy on zero and positive totals</h2>
<p>The share of answers to known queries that are exactly right. A query that no one satisfies has
a zero total, and is easy: answering zero gets it right in every region. The figure for positive
totals is the harder test.</p>
{% for t in results.accuracy %}{{ folded(t.caption, t, loop.first) }}{% endfor %}
</section>
{% endif %}

{% if maps %}
<section id="maps"><h2>Maps</h2>
{% for map in maps %}
<h3>{{ map.title }}</h3>
{% if map.findings %}<ul>{% for text in map.findings %}<li>{{ text }}</li>{% endfor %}</ul>
{% endif %}
{% for p in map.pictures %}{{ figure(p) }}{% endfor %}
{% for t in map.tables %}
{% if t.rows | length > 15 %}{{ folded(t.caption, t) }}{% else %}{{ table(t) }}{% endif %}
{% endfor %}
{% endfor %}
</section>
{% endif %}

{% if results %}
<section id="claims"><h2>The paper's claims</h2>
<p>The claims of Maddi et al. (2024), <i>Benchmarking Private Population Data Release Mechanisms:
Synthetic Data vs. TopDown</i>. Each verdict is about the data named above it. Unless a claim says
otherwise it is tested on known three-way queries, and TopDown is the paper's, which has no
workload-level guarantee.</p>
{% for block in results.claims %}{{ folded(block.title, block.table, loop.first) }}{% endfor %}
</section>

<section id="guarantees"><h2>Guarantees</h2>
<p>One release of each mechanism is shown, at the ε nearest to 1. Pure ε is a stronger promise than
(ε, δ) at the same ε. † marks a mechanism with no workload-level guarantee.
{{ results.spending }}</p>
{% for block in results.guarantees %}
<details{% if loop.first %} open{% endif %}><summary>{{ block.title }}</summary>
{{ table(block.table) }}
{% if block.shared %}
<p>For every release on this dataset:</p>
<ul>{% for note in block.shared %}<li>{{ note }}</li>{% endfor %}</ul>
{% endif %}
</details>
{% endfor %}
<h3>How many queries one person can affect</h3>
{% if results.sensitivity %}
<p>Noisy tables with a guarantee scale their noise to the proven bound. Some possible person
attains the first figure, so no bound can be lower. The loose bound treats each set of features
on its own.</p>
{{ table(results.sensitivity) }}
{% else %}
<p>No mechanism in this study uses a bound on the workload's sensitivity, so none was proven.</p>
{% endif %}
</section>
{% endif %}

<section id="provenance"><h2>Provenance</h2>
{% for t in provenance %}{{ folded(t.caption, t, loop.first) }}{% endfor %}
<details><summary>Config</summary><pre>{{ config }}</pre></details>
</section>
</main></body>
</html>
"""
