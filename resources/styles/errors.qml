<!DOCTYPE qgis>
<qgis version="3.40" styleCategories="Symbology">
  <renderer-v2 type="categorizedSymbol" attr="error">
    <categories>
      <category value="missed" label="missed" symbol="0" render="true"/>
      <category value="false" label="false" symbol="1" render="true"/>
      <category value="confused" label="confused" symbol="2" render="true"/>
    </categories>
    <symbols>
      <symbol name="0" type="fill">
        <layer class="SimpleFill">
          <Option type="Map">
            <Option name="color" type="QString" value="11,87,176,70"/>
            <Option name="outline_color" type="QString" value="11,87,176,255"/>
            <Option name="outline_width" type="QString" value="0.4"/>
          </Option>
        </layer>
      </symbol>
      <symbol name="1" type="fill">
        <layer class="SimpleFill">
          <Option type="Map">
            <Option name="color" type="QString" value="232,113,10,70"/>
            <Option name="outline_color" type="QString" value="232,113,10,255"/>
            <Option name="outline_width" type="QString" value="0.4"/>
          </Option>
        </layer>
      </symbol>
      <symbol name="2" type="fill">
        <layer class="SimpleFill">
          <Option type="Map">
            <Option name="color" type="QString" value="162,59,156,70"/>
            <Option name="outline_color" type="QString" value="162,59,156,255"/>
            <Option name="outline_width" type="QString" value="0.4"/>
          </Option>
        </layer>
      </symbol>
    </symbols>
  </renderer-v2>
</qgis>
