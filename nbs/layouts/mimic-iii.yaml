# MIMIC-III 1.4
stays:
  file: icustays
  id: icustay_id
  admission: hadm_id
  patient: subject_id
  start: intime
  end: outtime
  birth: dob
  join:
    - {file: patients, key: subject_id}
    - {file: admissions, key: hadm_id}
  facts:
    age: age
    sex: gender
    admission type: admission_type
    admission source: admission_location
    first care unit: first_careunit
  keep: {age: age, sex: gender, ethnicity: ethnicity}
  optional: [gender, admission_type, admission_location, first_careunit, ethnicity]
outcomes:
  died:
    hospital_expire_flag: 1
    discharge_location: [DEAD/EXPIRED, DIED]
  death: deathtime
  discharge: dischtime
  location: discharge_location
diagnoses: {file: diagnoses_icd, admission: hadm_id, code: icd9_code, version: 9}
events:
  labevents:
    file: labevents
    patient: subject_id  # hadm_id is often empty
    time: charttime
    item: itemid
    value: [valuenum, value]
    unit: valueuom
    specimen: fluid  # a column of d_labitems
    optional: fluid
    columns: [itemid, value, valuenum, valueuom, flag]
    lookup:
      itemid: {file: d_labitems, key: itemid, label: label}
  prescriptions:
    file: prescriptions
    admission: hadm_id
    date: startdate  # no hour is recorded
    item: drug
    value: dose_val_rx
    unit: dose_unit_rx
    columns: [drug_type, drug, drug_name_poe, drug_name_generic, prod_strength, dose_val_rx,
              dose_unit_rx, form_val_disp, form_unit_disp, route]
  inputevents_mv:
    file: inputevents_mv
    stay: icustay_id
    time: starttime
    recorded: storetime
    item: itemid
    value: [rate, amount]
    unit: [rateuom, amountuom]
    columns: [itemid, amount, amountuom, rate, rateuom, ordercategoryname,
              secondaryordercategoryname, ordercomponenttypedescription,
              ordercategorydescription, patientweight]
    lookup:
      itemid: {file: d_items, key: itemid, label: label}
    known_at: {amount: endtime, amountuom: endtime}  # the total given by then
    drop: {statusdescription: Rewritten}
    drop_unless: {cancelreason: 0}
  inputevents_cv:
    file: inputevents_cv
    stay: icustay_id
    time: charttime
    recorded: storetime
    item: itemid
    value: [rate, amount]
    unit: [rateuom, amountuom]
    columns: [itemid, amount, amountuom, rate, rateuom, originalroute, originalrate,
              originalrateuom, originalsite]
    lookup:
      itemid: {file: d_items, key: itemid, label: label}
  chartevents:
    file: chartevents
    stay: icustay_id
    time: charttime
    recorded: storetime
    item: itemid
    value: [valuenum, value]
    unit: valueuom
    columns: [itemid, value, valuenum, valueuom]
    lookup:
      itemid: {file: d_items, key: itemid, label: label}
    drop:
      itemid: 226545  # the patient's race, which is no input
      error: 1
  outputevents:
    file: outputevents
    stay: icustay_id
    time: charttime
    recorded: storetime
    item: itemid
    value: value
    unit: valueuom
    columns: [itemid, value, valueuom]
    lookup:
      itemid: {file: d_items, key: itemid, label: label}
    drop: {iserror: 1}
  procedureevents:
    file: procedureevents_mv
    stay: icustay_id
    time: starttime
    recorded: storetime
    item: itemid
    value: value
    unit: valueuom
    columns: [itemid, value, valueuom, location]
    lookup:
      itemid: {file: d_items, key: itemid, label: label}
    known_at: {value: endtime, valueuom: endtime}  # how long it lasted
    drop: {statusdescription: Rewritten}
    drop_unless: {cancelreason: 0}
paper: [labevents, prescriptions, inputevents_mv, inputevents_cv]
decimal: "."  # a dose such as 5,000 is text
