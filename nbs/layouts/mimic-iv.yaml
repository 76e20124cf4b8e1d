# MIMIC-IV
stays:
  file: icu/icustays
  id: stay_id
  admission: hadm_id
  patient: subject_id
  start: intime
  end: outtime
  age: anchor_age
  age_year: anchor_year
  join:
    - {file: hosp/patients, key: subject_id}
    - {file: hosp/admissions, key: hadm_id}
  facts:
    age: age
    sex: gender
    admission type: admission_type
    admission source: admission_location
    first care unit: first_careunit
  keep: {age: age, sex: gender, ethnicity: race}
  optional: [gender, admission_type, admission_location, first_careunit, race]
outcomes:
  died:
    hospital_expire_flag: 1
    discharge_location: [DEAD/EXPIRED, DIED]
  death: deathtime
  discharge: dischtime
  location: discharge_location
diagnoses: {file: hosp/diagnoses_icd, admission: hadm_id, code: icd_code, version: icd_version}
events:
  labevents:
    file: hosp/labevents
    patient: subject_id  # hadm_id is often empty
    time: charttime
    recorded: storetime
    item: itemid
    value: [valuenum, value]
    unit: valueuom
    specimen: fluid  # a column of d_labitems
    optional: fluid
    columns: [itemid, value, valuenum, valueuom, ref_range_lower, ref_range_upper, flag, priority,
              comments]
    lookup:
      itemid: {file: hosp/d_labitems, key: itemid, label: label}
  prescriptions:
    file: hosp/prescriptions
    admission: hadm_id
    time: starttime
    item: drug
    value: dose_val_rx
    unit: dose_unit_rx
    columns: [drug_type, drug, prod_strength, form_rx, dose_val_rx, dose_unit_rx, form_val_disp,
              form_unit_disp, doses_per_24_hrs, route]
  inputevents:
    file: icu/inputevents
    stay: stay_id
    time: starttime
    recorded: storetime
    item: itemid
    value: [rate, amount]
    unit: [rateuom, amountuom]
    columns: [itemid, amount, amountuom, rate, rateuom, ordercategoryname,
              secondaryordercategoryname, ordercomponenttypedescription,
              ordercategorydescription, patientweight]
    lookup:
      itemid: {file: icu/d_items, key: itemid, label: label}
    known_at: {amount: endtime, amountuom: endtime}  # the total given by then
    drop: {statusdescription: Rewritten}
    drop_unless: {cancelreason: 0}
    optional: cancelreason  # not in every version
  chartevents:
    file: icu/chartevents
    stay: stay_id
    time: charttime
    recorded: storetime
    item: itemid
    value: [valuenum, value]
    unit: valueuom
    columns: [itemid, value, valuenum, valueuom]
    lookup:
      itemid: {file: icu/d_items, key: itemid, label: label}
    drop:
      itemid: 226545  # the patient's race, which is no input
  outputevents:
    file: icu/outputevents
    stay: stay_id
    time: charttime
    recorded: storetime
    item: itemid
    value: value
    unit: valueuom
    columns: [itemid, value, valueuom]
    lookup:
      itemid: {file: icu/d_items, key: itemid, label: label}
  procedureevents:
    file: icu/procedureevents
    stay: stay_id
    time: starttime
    recorded: storetime
    item: itemid
    value: value
    unit: valueuom
    columns: [itemid, value, valueuom, location]
    lookup:
      itemid: {file: icu/d_items, key: itemid, label: label}
    known_at: {value: endtime, valueuom: endtime}  # how long it lasted
    drop: {statusdescription: Rewritten}
    drop_unless: {cancelreason: 0}
    optional: cancelreason
paper: [labevents, prescriptions, inputevents]
decimal: "."  # a dose such as 5,000 is text
