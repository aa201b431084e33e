# Private maps of real public data; see docs/maps.md, and docs/paper.md for the files.
# A path that starts with `data_dir:` is under the folder below.
results_dir: results/heatmaps
data_dir: data
run:
  datasets: []

heatmaps:
  counties:
    label: Population of US counties (U.S. Census Bureau, ACS 2020–2024)
    table: data_dir:maps/county_population.csv
    cell: geo_id
    count: total_population
    shapes: data_dir:maps/counties.geojson
    # Counties are large, so only a small ε shows on the map.
    epsilons: [0.0001, 0.001, 0.01, 0.1, 1]
    publish: 0.01

  earthquakes:
    label: Significant earthquakes, 1965–2016 (USGS)
    table: data_dir:maps/earthquakes.csv
    points: true
    lat: Latitude
    lon: Longitude
    resolution: 2
    floor: 5
    epsilons: [0.125, 0.25, 0.5, 1, 2]
    publish: 1

  pacific_decades:
    label: Significant earthquakes in the western Pacific (USGS)
    table: data_dir:maps/earthquakes.csv
    points: true
    lat: Latitude
    lon: Longitude
    resolution: 2
    bounds: [90, -55, -140, 65]  # across the antimeridian
    period: Date
    period_edges: [1967-01-01, 1977-01-01, 1987-01-01, 1997-01-01, 2007-01-01, 2017-01-01]
    date_format: "%m/%d/%Y"
    floor: 5
    bands: 4
    epsilons: [0.25, 0.5, 1, 2, 4]
    publish: 1
    rolling: true
