# The OMOP Common Data Model, 5.3 and 5.4. "a | b" is the first of the two that is there and filled.
stays:
  file: visit_occurrence
  id: visit_occurrence_id
  patient: person_id
  site: care_site_id
  start: visit_start_datetime | visit_start_date
  end: visit_end_datetime | visit_end_date
  visits: true
  birth: birth_datetime | year_of_birth
  join:
    - {file: person, key: person_id}
    - {file: death, key: person_id}
  recode:
    visit_concept_id:
      {9201: inpatient, 8717: inpatient, 262: emergency and inpatient, 32037: intensive care}
    gender_concept_id: {8507: M, 8532: F, 0: ""}
    race_concept_id:
      8527: White
      8516: Black or African American
      8515: Asian
      8657: American Indian or Alaska Native
      8557: Native Hawaiian or Other Pacific Islander
      0: ""
    discharged_to_concept_id | discharge_to_concept_id:
      {8536: home, 581476: home, 8920: rehabilitation, 8863: snf, 4216643: died, 0: ""}
  drop_unless:
    visit_concept_id: [inpatient, emergency and inpatient, intensive care]
  facts: {age: age, sex: gender_concept_id, kind of visit: visit_concept_id}
  keep: {age: age, sex: gender_concept_id, ethnicity: race_concept_id}
  optional:
    - care_site_id
    - race_concept_id
    - death_datetime | death_date
    - discharged_to_concept_id | discharge_to_concept_id
outcomes:
  died:
    discharged_to_concept_id | discharge_to_concept_id: died
  death: death_datetime | death_date
  discharge: visit_end_datetime | visit_end_date
  location: discharged_to_concept_id | discharge_to_concept_id
diagnoses:
  {file: condition_occurrence, stay: visit_occurrence_id, code: condition_source_value, version: mixed}
events:
  measurement:
    file: measurement
    patient: person_id  # visit_occurrence_id is often empty
    time: measurement_datetime | measurement_date
    item: [measurement_concept_id, measurement_source_value]
    value: [value_as_number, value_as_concept_id]
    unit: unit_concept_id
    columns: [measurement_concept_id, measurement_source_value, value_as_number,
              value_as_concept_id, unit_concept_id | unit_source_value]
    optional: [measurement_source_value, value_as_concept_id, unit_concept_id | unit_source_value,
               measurement_type_concept_id]
    stands_in_for: {measurement_source_value: measurement_concept_id}
    lookup:
      measurement_concept_id: &concept
        {file: concept, key: concept_id, label: concept_name, missing: 0}
      value_as_concept_id: *concept
      unit_concept_id: *concept
    billing:
      # Claims of every kind, cost records, death certificates, bills and discharge records.
      measurement_type_concept_id: &afterwards
        [32810, 32811, 32812, 32813, 32814, 32815, 32816, 32821, 32823, 32824, 32844, 32845, 32846,
         32852, 32853, 32854, 32855, 32859, 32860, 32861, 32869, 32871, 32872, 32873]
  drug_exposure:  # without the quantity, the supply and the end, which are totals
    file: drug_exposure
    patient: person_id
    time: drug_exposure_start_datetime | drug_exposure_start_date
    item: [drug_concept_id, drug_source_value]
    columns: [drug_concept_id, drug_source_value, route_concept_id]
    optional: [drug_source_value, route_concept_id, drug_type_concept_id]
    stands_in_for: {drug_source_value: drug_concept_id}
    lookup: {drug_concept_id: *concept, route_concept_id: *concept}
    billing: {drug_type_concept_id: *afterwards}
  procedure_occurrence:
    file: procedure_occurrence
    patient: person_id
    time: procedure_datetime | procedure_date
    item: [procedure_concept_id, procedure_source_value]
    columns: [procedure_concept_id, procedure_source_value]
    optional: [procedure_source_value, procedure_type_concept_id]
    stands_in_for: {procedure_source_value: procedure_concept_id}
    lookup: {procedure_concept_id: *concept}
    billing: {procedure_type_concept_id: *afterwards}
  observation:
    file: observation
    patient: person_id
    time: observation_datetime | observation_date
    item: [observation_concept_id, observation_source_value]
    value: [value_as_number, value_as_concept_id, value_as_string]
    unit: unit_concept_id
    columns: [observation_concept_id, observation_source_value, value_as_number,
              value_as_concept_id, value_as_string, unit_concept_id | unit_source_value]
    optional: [observation_source_value, value_as_number, value_as_concept_id, value_as_string,
               unit_concept_id | unit_source_value, observation_type_concept_id]
    stands_in_for: {observation_source_value: observation_concept_id}
    lookup:
      {observation_concept_id: *concept, value_as_concept_id: *concept, unit_concept_id: *concept}
    billing: {observation_type_concept_id: *afterwards}
  device_exposure:
    file: device_exposure
    patient: person_id
    time: device_exposure_start_datetime | device_exposure_start_date
    item: [device_concept_id, device_source_value]
    columns: [device_concept_id, device_source_value]
    optional: [device_source_value, device_type_concept_id]
    stands_in_for: {device_source_value: device_concept_id}
    lookup: {device_concept_id: *concept}
    billing: {device_type_concept_id: *afterwards}
optional: [death, condition_occurrence, concept, measurement, drug_exposure, procedure_occurrence,
           observation, device_exposure]
decimal: "."
